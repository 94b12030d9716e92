"""Everyday English, for a model whose own text is unknown. The sentences are model-written."""

from functools import cache
from importlib.resources import files


@cache
def general_english() -> list[str]:
    return (files(__package__) / "general.en.txt").read_text("utf-8").splitlines()
