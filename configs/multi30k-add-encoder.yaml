# An encoder for some 50 languages, for a run of multi30k.yaml. No Czech text is trained on.
#   tfnmt add-encoder runs/multi30k configs/multi30k-add-encoder.yaml --run runs/multi30k-50 \
#       --pretrained sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
data:
  train: # half of the rows, since the backbone's pass over them is most of the time
    - {dataset: multi30k, languages: [en, de], limit: 14500}
    - {dataset: multi30k, languages: [en, fr], limit: 14500}
  valid:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
  test:
    - {dataset: multi30k, languages: [en, de, fr, cs]}
train:
  steps: 1400
  validate_every: 1400
  weight_decay: 0.1
