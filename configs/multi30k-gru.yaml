# A bilingual baseline: Nematus's conditional GRU, English to German, and no other loss term.
data:
  train:
    - {dataset: multi30k, languages: [en, de], directions: [en->de]}
  valid:
    - {dataset: multi30k, languages: [en, de]}
  test:
    - {dataset: multi30k, languages: [en, de]}
model:
  architecture: gru
objective:
  reconstruction: none
  distance: none
train:
  steps: 1200
