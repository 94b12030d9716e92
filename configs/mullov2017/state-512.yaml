# Mullov 2017, section 5.1, with state size 512. docs/papers.md has our rulings.
# Put IWSLT17's 2017-01-trnmted.tgz in $TFNMT_DATA/iwslt17/.
data:
  train:
    - {dataset: iwslt17, languages: [en, de, nl, it, ro]}
  valid:
    - {dataset: iwslt17, languages: [en, de, nl, it, ro]}
  temperature: 1 # the corpora are simply concatenated
text:
  kind: moses
  spans: false
  merges: 39500
  joint_bpe: true
  language_coding: true
  target_forcing: both
model:
  architecture: gru
  sharing: shared
  gru:
    embedding: 500
    state: 512
    layer_norm: false
    tied_embeddings: false
    initialization: nematus
    dropout_embedding: 0.2
    dropout_hidden: 0.2
    dropout_source: 0.1
    dropout_target: 0.1
objective:
  reconstruction: none
  distance: none
  label_smoothing: 0
  sampled_symbols: null
train:
  tied: false
  steps: 260000
  batch_tokens: 512 # about 20 pairs, each taken both ways: the thesis's 40
  max_length: 50
  optimizer: adam
  learning_rate: 1e-4
  schedule: constant
  adam_beta2: 0.999
  validate_every: 10000
  checkpoint_every: 10000
search:
  beam: 5
  target_symbols_only: false
