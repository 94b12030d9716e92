# t5-small, fine-tuned on LibreOffice's help with the defaults:
#     tfnmt train configs/office-t5.yaml --run runs/office-t5 --init-from hf://google-t5/t5-small
# docs/tutorial.md says where the text in data/office/ comes from.
data:
  train:
    - files: {en: ../data/office/plain/train.en.gz, de: ../data/office/plain/train.de.gz}
  valid:
    - files: {en: ../data/office/plain/valid.en.gz, de: ../data/office/plain/valid.de.gz}
  test:
    - files: {en: ../data/office/plain/test.en.gz, de: ../data/office/plain/test.de.gz}
