"""Batches, objectives, the training loop and its reports."""
