# A Transformer encoder and decoder for each of English, German and French.
# No German–French pair is trained on, so de<->fr is zero-shot.
data:
  train:
    - {dataset: multi30k, languages: [en, de]}
    - {dataset: multi30k, languages: [en, fr]}
  valid:
    - {dataset: multi30k, languages: [en, de, fr]}
  test:
    - {dataset: multi30k, languages: [en, de, fr]}

# Sized for ten minutes on two cores, where more steps of a smaller model learn more.
model:
  transformer: {encoder_layers: 2, decoder_layers: 2, feed_forward: 256}
train:
  steps: 3400
  weight_decay: 0.1
