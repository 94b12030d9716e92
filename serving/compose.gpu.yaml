# On top of compose.yaml. Needs the NVIDIA Container Toolkit.
services:
  tf-serving:
    image: tensorflow/serving:2.20.0-gpu
    environment:
      TF_FORCE_GPU_ALLOW_GROWTH: "true"
      NVIDIA_TF32_OVERRIDE: "0" # whose rounding would make a translation depend on its batch
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
