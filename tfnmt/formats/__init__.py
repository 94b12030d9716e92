"""File formats, as documents to translate and as corpora: one file for each. No TensorFlow."""
