# English to German and French for software: LibreOffice's help, with its tags, and its catalogs.
# docs/tutorial.md says where the text in data/office/ comes from.
data:
  train:
    - files: {en: ../data/office/tagged/train.en.gz, de: ../data/office/tagged/train.de.gz}
      directions: [en->de]
    - files: {en: ../data/office/tagged/train.en.gz, fr: ../data/office/tagged/train.fr.gz}
      directions: [en->fr]
    # [!b] leaves out basctl.mo, so that there is a catalog to try the model on.
    - {file: "../data/office/catalogs/de/[!b]*.mo", languages: [en, de], directions: [en->de]}
    - {file: "../data/office/catalogs/fr/[!b]*.mo", languages: [en, fr], directions: [en->fr]}
  valid:
    - files:
        en: ../data/office/plain/valid.en.gz
        de: ../data/office/plain/valid.de.gz
        fr: ../data/office/plain/valid.fr.gz
  test:
    - files:
        en: ../data/office/plain/test.en.gz
        de: ../data/office/plain/test.de.gz
        fr: ../data/office/plain/test.fr.gz

# Sized for 20 minutes on two cores.
model:
  transformer: {encoder_layers: 3, decoder_layers: 2, feed_forward: 256}
objective: # English is the only source, so there is nothing to compose
  reconstruction: none
  distance: none
train:
  steps: 5000
  batch_tokens: 2048
  validate_every: 1000
  weight_decay: 0.1
