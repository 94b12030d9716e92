# The system of multi30k.yaml, trained on more tokens, with dropout and two rounds of synthetic text.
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
  synthesis_start: 1200
  synthesis_every: 600
train:
  steps: 2400
  batch_tokens: 2048
  weight_decay: 0.1
