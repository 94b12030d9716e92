# A Transformer encoder and decoder for each of English, German and French.
# No German–French pair is trained on, so de<->fr is zero-shot.
data:
  train:
    - {dataset: multi30k, languages: [en, de]}
    - {dataset: multi30k, languages: [en, fr]}
  valid:
    - {dataset: multi30k, languages: [en, de, fr]}
  test:
    - {dataset: multi30k, languages: [en, de, fr]}
