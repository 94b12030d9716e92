"""The forward pass, and the losses that are computed from it."""
