"""Files to segments of text, and their translations back into the same files. No TensorFlow."""
