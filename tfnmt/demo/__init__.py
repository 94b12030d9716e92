"""A phrasebook, and the workflow from end to end."""
