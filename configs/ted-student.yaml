# A small English, German and Romanian system, distilled from English text alone:
#     tfnmt train configs/ted-student.yaml --run runs/ted --teacher hf://google-t5/t5-small
# Sized for one to two hours on two cores, of which the teacher takes a third.
# docs/distilling.md says where the text in data/ comes from.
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
  made_up_share: 0.05 # talks have few placeholders and no tags
model:
  size: fast
objective: # every direction has text, so there is nothing to compose
  reconstruction: none
  distance: none
train:
  steps: 6600
  warmup_steps: 560
  validate_every: 2200
  weight_decay: 0.1
  probes: false
search:
  beam: 1
