# A bilingual Transformer, English to German, with no other loss term.
data:
  train:
    - {dataset: multi30k, languages: [en, de], directions: [en->de]}
  valid:
    - {dataset: multi30k, languages: [en, de]}
  test:
    - {dataset: multi30k, languages: [en, de]}
model:
  transformer: {dropout: 0.2}
objective:
  reconstruction: none
  distance: none
train:
  steps: 2400
  batch_tokens: 2048
  valid_sentences: 1000
