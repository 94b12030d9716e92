"""The run folder: config, vocabularies, checkpoints and format version."""
