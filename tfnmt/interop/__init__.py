"""Other toolkits' models as runs."""
