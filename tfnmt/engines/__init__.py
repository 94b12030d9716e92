"""Where modules run: a run, SavedModels, TF Serving, CTranslate2 or an ensemble."""
