"""Encoders, decoders, and the system that holds them."""
