# Mullov's shared GRU and text pipeline at laptop size, on the text of ted-student.yaml:
#     tfnmt train configs/ted-gru.yaml --run runs/ted-gru --teacher hf://google-t5/t5-small
data:
  train:
    - {files: {en: ../data/ted-en/train.en.gz}, limit: 70000}
  valid:
    - files:
        en: ../data/flores200/dev.en.gz
        de: ../data/flores200/dev.de.gz
        ro: ../data/flores200/dev.ro.gz
teacher:
  targets: [de, ro]
text:
  kind: moses
  spans: false
  merges: 6000
  target_forcing: both
  language_coding: true
model:
  architecture: gru
  sharing: shared
  gru: {state: 256}
objective:
  reconstruction: none
  distance: none
train:
  steps: 2400
  batch_tokens: 640
  accumulate: 3 # a batch has one pair of languages, and an update learns more from several
  tied: false
  max_length: 50
  validate_every: 1200
  checkpoint_every: 400
  keep_checkpoints: 6 # for `tfnmt probe`
  probes: false
