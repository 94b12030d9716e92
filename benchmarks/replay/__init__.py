"""The compiled training step, timed on a GPU machine that has JAX and PyTorch but no TensorFlow."""
