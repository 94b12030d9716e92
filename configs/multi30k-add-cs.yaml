# Czech for a run of multi30k.yaml, from English–Czech text alone:
#   tfnmt add-language runs/multi30k configs/multi30k-add-cs.yaml --run runs/multi30k-cs
data:
  train:
    - {dataset: multi30k, languages: [en, cs]}
  valid:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
  test:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
train:
  steps: 1500
  validate_every: 1500
