# TF Serving and the gateway, on the export folder that TFNMT_EXPORT names. See README.md.
name: tfnmt

x-export: &export
  - type: bind
    source: ${TFNMT_EXPORT:?Set TFNMT_EXPORT to the absolute path of an export folder}
    target: /models
    read_only: true

x-logging: &logging
  driver: json-file
  options: {max-size: 10m, max-file: "3"}

services:
  # Its ports stay unpublished: whoever reaches them can replace its models.
  tf-serving:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=2
      # While it tries to load a model of a new name, it reads no newer list. So it must give up.
      - --num_load_threads=64
      - --max_num_load_retries=12
      - --load_retry_interval_micros=10000000
      - --enable_batching
      - --batching_parameters_file=/models/batching.config
    environment:
      TF_ENABLE_ONEDNN_OPTS: "0" # oneDNN prepares a kernel for each shape, which slows a search
    volumes: *export
    logging: *logging
    restart: unless-stopped

  gateway:
    build:
      context: ..
      dockerfile: serving/Dockerfile
    command: [/models, --host, 0.0.0.0, --tf-serving, "tf-serving:8500"]
    environment:
      TFNMT_API_KEY: ${TFNMT_API_KEY:-}
    ports:
      - ${TFNMT_HOST:-127.0.0.1}:${TFNMT_PORT:-5000}:5000
    volumes: *export
    logging: *logging
    depends_on: [tf-serving] # and so stops first, while its requests can still finish
    stop_grace_period: 70s
    restart: unless-stopped
