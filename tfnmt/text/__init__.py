"""From text as people write it to the sentences that a model reads, and back. No TensorFlow."""
