"""Text that a model translates for training: a teacher, the parent, or the system itself."""
