# One of two runs that are trained apart and then joined; see docs/pretrained.md.
data:
  train:
    - {dataset: multi30k, languages: [en, fr], directions: [en->fr]}
  valid:
    - {dataset: multi30k, languages: [de, en, fr]}
  test:
    - {dataset: multi30k, languages: [de, en, fr]}
model:
  transformer: {encoder_layers: 2, decoder_layers: 2, feed_forward: 256}
objective: {reconstruction: none, distance: none}
train: {steps: 500, validate_every: 500, weight_decay: 0.1}
