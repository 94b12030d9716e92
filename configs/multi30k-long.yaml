# The system of multi30k.yaml, trained on more tokens, with dropout and far more synthetic text.
data:
  train:
    - {dataset: multi30k, languages: [en, de]}
    - {dataset: multi30k, languages: [en, fr]}
  valid:
    - {dataset: multi30k, languages: [en, de, fr]}
  test:
    - {dataset: multi30k, languages: [en, de, fr]}
model:
  transformer: {encoder_layers: 2, decoder_layers: 2, feed_forward: 256, dropout: 0.1}
objective:
  synthesis_start: 1000
  synthesis_every: 800
  synthesis_share: 0.85
train:
  steps: 3400
  batch_tokens: 2048
  validate_every: 850
  weight_decay: 0.1
