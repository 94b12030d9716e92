# On top of compose.yaml. Needs the NVIDIA Container Toolkit.
services:
  tf-serving:
    image: tensorflow/serving:2.20.0-gpu
    environment:
      TF_FORCE_GPU_ALLOW_GROWTH: "true"
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
