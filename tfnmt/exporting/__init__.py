"""From a run to a SavedModel for each encoder and decoder."""
