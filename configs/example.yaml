# The keys that most users need, at their defaults. A config needs only its `data`.
# configs/all-keys.yaml has all the others.
# Any key can be set on the command line too: --set train.steps=5000

data:
  # Paths are relative to this file, and may be globs. docs/data.md describes the formats.
  train:
    - files: {en: train.en.gz, de: train.de.gz} # line-aligned; both directions are trained
    - file: "locale/de/**/*.po" # or TMX, XLIFF, CSV, ...: all languages in one file
      languages: [en, de]
      directions: [en->de] # this way only
  valid: # for BLEU while training, and for choosing the best checkpoint
    - files: {en: valid.en, de: valid.de}
  test: # for `tfnmt evaluate`
    - files: {en: test.en, de: test.de}
  hold_out: {valid: 0, test: 0} # or take so many rows from each training corpus
  clean: false # true drops untranslated, misaligned and repeated rows

text:
  vocabulary_size: 4000 # pieces for each language

model:
  size: tiny # or fast, small, base. Left out, it and train.steps follow the amount of text.
  architecture: transformer # or gru

train:
  steps: 2500
  batch_tokens: 1024
  learning_rate: 0.01

search:
  beam: 3
