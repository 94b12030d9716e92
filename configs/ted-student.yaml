# A small English, German and Romanian system, distilled from English text alone:
#     tfnmt train configs/ted-student.yaml --run runs/ted --teacher hf://google-t5/t5-small
# Sized for six hours on two cores, of which the teacher takes two and a half.
# docs/distilling.md says where the text in data/ comes from.
data:
  train:
    - {files: {en: ../data/ted-en/train.en.gz}, limit: 220000}
  valid:
    - files:
        en: ../data/flores200/dev.en.gz
        de: ../data/flores200/dev.de.gz
        ro: ../data/flores200/dev.ro.gz
teacher:
  targets: [de, ro]
model:
  size: fast
objective: # every direction has text, so there is nothing to compose
  reconstruction: none
  distance: none
train:
  steps: 13000
