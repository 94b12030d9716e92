# Escolano et al. 2018, table 1: "Univ + corr".
# docs/papers.md has our rulings where the paper is silent.
data:
  train:
    - {dataset: setimes2, languages: [en, tr]}
  valid:
    - {dataset: setimes2, languages: [en, tr]}
  test:
    - {dataset: setimes2, languages: [en, tr]}
text:
  kind: moses
  spans: false
  merges: 12000
model:
  width: 128
  transformer: {encoder_layers: 6, decoder_layers: 6, heads: 8, feed_forward: 512, dropout: 0.1}
objective:
  reconstruction: copying
  distance: correlation
  sampled_symbols: null
train:
  tied: false
  steps: 500000 # early stopping ends it
  batch_tokens: 4096
  max_length: 50
  optimizer: adam
  learning_rate: 1e-4
  schedule: constant
  validate_every: 2000
  checkpoint_every: 2000
