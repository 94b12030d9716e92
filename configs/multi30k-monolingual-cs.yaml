# Czech for a run of multi30k-add-encoder.yaml, from Czech text alone:
#   tfnmt add-language runs/multi30k-50 configs/multi30k-monolingual-cs.yaml --run runs/multi30k-cs
data:
  train:
    - {dataset: multi30k, languages: [cs], limit: 14500}
  valid:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
  test:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
train:
  steps: 1000
  validate_every: 1000
  weight_decay: 0.1
