"""How much a representation tells of its language: Mullov's experiments, and further ones."""
