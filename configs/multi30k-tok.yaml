# English to German on Multi30k's lowercased, tokenised text, where published figures are measured.
# German to English is trained beside it, by tied modules. docs/results.md says where the text is from.
data:
  train:
    - files:
        en: ../data/multi30k-tok/train.lc.norm.tok.en.gz
        de: ../data/multi30k-tok/train.lc.norm.tok.de.gz
  valid:
    - files:
        en: ../data/multi30k-tok/val.lc.norm.tok.en.gz
        de: ../data/multi30k-tok/val.lc.norm.tok.de.gz
      directions: [en->de]
  test:
    - files:
        en: ../data/multi30k-tok/test_2016_flickr.lc.norm.tok.en.gz
        de: ../data/multi30k-tok/test_2016_flickr.lc.norm.tok.de.gz
      directions: [en->de]
text:
  kind: moses
  tokenize: false
  truecase: false
  spans: false
  merges: 4000
model:
  transformer: {encoder_layers: 4, decoder_layers: 4, feed_forward: 256, dropout: 0.2}
objective:
  reconstruction: none
  distance: none
  sampled_symbols: 1500
train:
  steps: 4500
  batch_tokens: 2048
  weight_decay: 0.1
  valid_sentences: 1014
search:
  beam: 5
