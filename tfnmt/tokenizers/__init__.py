"""Sentences to ids and back."""
