"""Encoders that were trained elsewhere, on their way into a system."""
