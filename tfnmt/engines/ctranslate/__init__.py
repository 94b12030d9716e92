"""Translating with CTranslate2, and without TensorFlow."""
