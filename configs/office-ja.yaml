# The system of office.yaml for German and Japanese. Half of the Japanese help is still English:
# `tfnmt check` shows that, and `--set data.clean=false` shows what it costs.
data:
  train:
    - files: {en: ../data/office/tagged/train.en.gz, de: ../data/office/tagged/train.de.gz}
      directions: [en->de]
    - files: {en: ../data/office/tagged/train.en.gz, ja: ../data/office/tagged/train.ja.gz}
      directions: [en->ja]
    - {file: "../data/office/catalogs/de/[!b]*.mo", languages: [en, de], directions: [en->de]}
    - {file: "../data/office/catalogs/ja/[!b]*.mo", languages: [en, ja], directions: [en->ja]}
  valid:
    - files:
        en: ../data/office/plain/valid.en.gz
        de: ../data/office/plain/valid.de.gz
        ja: ../data/office/plain/valid.ja.gz
  test:
    - files:
        en: ../data/office/plain/test.en.gz
        de: ../data/office/plain/test.de.gz
        ja: ../data/office/plain/test.ja.gz
  clean: true
model:
  transformer: {encoder_layers: 3, decoder_layers: 2, feed_forward: 256}
objective:
  reconstruction: none
  distance: none
train:
  steps: 5000
  batch_tokens: 2048
  validate_every: 1000
  best_by: chrf # BLEU is by word for German and by character for Japanese
  weight_decay: 0.1
