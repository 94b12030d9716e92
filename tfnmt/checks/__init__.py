"""What is wrong with a corpus, and dropping it when asked. No TensorFlow."""
