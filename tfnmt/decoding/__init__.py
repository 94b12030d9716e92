"""Beam search over a scorer of log-probabilities, and the constraints that it can be held to."""
