"""Training text on its way to batches: spans, made-up examples, ids, noise and synthesis."""
