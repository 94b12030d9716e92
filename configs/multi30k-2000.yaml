# German to English from 2,000 pairs, on a pretrained encoder.
# With --set model.pretrained.source=null, it is trained from nothing.
data:
  train:
    - {dataset: multi30k, languages: [de, en], directions: [de->en], limit: 2000}
  valid:
    - {dataset: multi30k, languages: [de, en]}
  test:
    - {dataset: multi30k, languages: [de, en]}
text: {vocabulary_size: 2000}
model:
  pretrained: {source: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  transformer: {encoder_layers: 2, decoder_layers: 2, feed_forward: 256, dropout: 0.2}
objective: {reconstruction: none, distance: none}
train: {steps: 800, validate_every: 400, weight_decay: 0.1}
