"""Translating, scoring and embedding, over a run or over an export."""
