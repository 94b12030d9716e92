# Every key, at its default. configs/example.yaml has the few that most users need.
# Any key can be set on the command line too: --set train.steps=5000
# [size] marks a default that follows model.size; docs/training.md has the table.
# [text] marks one that grows with the training text.
# [tuning] marks one that fine-tuning chooses by itself; see docs/fine-tuning.md.

plugins: [] # files or modules with your own classes; see docs/extending.md

data:
  # Paths are relative to this file. docs/data.md describes the formats.
  train:
    - files: {en: train.en.gz, de: train.de.gz} # line-aligned; every direction is trained
    - files: {en: other.en, fr: other.fr}
      directions: [en->fr] # this way only
      weight: 2 # drawn twice as often as its size would have it
      limit: 50000 # only the first so many rows
    - files: {fr: monolingual.fr} # one language: reconstruction only
    - {file: "locale/de/**/*.po", languages: [en, de]} # all sides in one file; any path may be a glob
    - file: sheet.txt
      languages: [en, de]
      format: tsv # needed only where the file's name does not tell
      header: true # for a table whose first row does not name the languages,
      columns: {en: 2, de: Ziel} # with each column's number or heading
    - dataset: multi30k # or setimes2, iwslt17
      languages: [en, fr]
      split: train # by default, the list that the entry stands in
  valid: # for BLEU while training, early stopping and the `best` checkpoint
    - files: {en: val.en, de: val.de, fr: val.fr}
  test: # for `tfnmt evaluate`
    - files: {en: test.en, de: test.de, fr: test.fr}
  hold_out: # rows to take from each training corpus; their sentences leave every pair
    valid: 0 # or auto: a tenth, up to 300, which fine-tuning takes if it has no `valid`
    test: 0
    commonest: 2 # a sentence that a corpus has more often is never taken; null for no limit
  clean: # drop training rows that have these faults; `clean: true` turns on the first seven
    copies: false # untranslated; true in fine-tuning
    language: false # a side in another language, or swapped
    slipped: false # stretches whose sides do not line up
    overlap: false # a sentence of the validation or test text
    duplicates: false
    length_ratio: false # one side over max_length_ratio times as long as is usual
    placeholders: false # different ones on the sides
    numbers: false # likewise
    tags: false # likewise
    entities: false # escapes such as &amp; in plain text
    max_length_ratio: 3
  temperature: 2 # pairs are drawn in proportion to size ** (1 / temperature)

teacher: # for --teacher; see docs/distilling.md
  targets: [] # by default, all that the teachers have
  beam: 1

text:
  kind: sentencepiece # runs inside the exported graphs; or moses
  max_length: 256 # pieces; longer input is cut, with a warning
  vocabulary_size: 4000 # SentencePiece's pieces, or moses's words without BPE [size]
  spans: true # reserve symbols for placeholders, tags and whatever the model loses, and teach them
  made_up_share: 0.15 # sentences with made-up spans to add to a corpus, as a share of its own
  keep: [] # regular expressions for your own spans, as in ['SKU-\d+']
  # For moses:
  tokenize: true # false for text that is already tokenised
  truecase: true
  merges: 4000 # of BPE; 0 keeps whole words [size]
  joint_bpe: false # one set of merges for all languages; true in a shared system
  # For a shared system, which also doubles the defaults of vocabulary_size and merges:
  target_forcing: start # where the source gets the target's tag: start, or both ends
  language_coding: false # give each language its own symbols

model:
  architecture: transformer # or gru, or a class from `plugins`
  encoder: null # another architecture for all encoders
  decoder: null # ... for all decoders
  encoders: {} # ... for some languages, as in {de: gru}
  decoders: {}
  options: {} # arguments for a class, as in {MyEncoder: {num_layers: 2}}
  sharing: per_language # or shared: one encoder and one decoder, with language tags
  bottleneck: none # or dvq: decoders read quantised states
  size: tiny # or fast, small, base [text]
  width: 128 # of the states; twice gru.state if every module is a GRU [size]
  transformer:
    encoder_layers: 3 # [size]
    decoder_layers: 3 # [size]
    heads: 4 # [size]
    feed_forward: 512 # [size]
    dropout: 0 # on embeddings and sublayer outputs; try 0.1 beyond a few epochs [size]
  gru:
    embedding: 128 # [size]
    state: 128 # [size]
    layer_norm: true
    tied_embeddings: true # the output layer is the decoder's embedding table
    initialization: glorot # or nematus: N(0, 0.01²), which learns more slowly
    dropout_embedding: 0 # one mask for each sentence [size]
    dropout_hidden: 0 # likewise [size]
    dropout_source: 0 # whole words
    dropout_target: 0
  pretrained: # an encoder from elsewhere, in place of the languages' own; see docs/pretrained.md
    source: null # a Hugging Face name, a keras-nlp preset, a folder or a run
    languages: [] # that a backbone reads; by default, those on its model card
    layers: [] # of the backbone that the bridge reads, from 1; by default, the top of each third
    trainable_layers: 0 # the top ones that learn too,
    pace: 0.02 # at this share of the learning rate
    bridge_layers: 2 # Transformer blocks
    dropout: 0.1 # in the bridge
  dvq:
    tables: 32 # slices of a state; a quarter of the width
    codes: 256 # in each table
    decay: 0.99 # of the running means that the tables follow
    commitment: 0.25 # the weight of the states' squared distance to their codes
    warmup_steps: 1250 # to fade the quantisation in; half the steps, up to 10,000

objective: # the loss is the weighted sum of these terms
  translation_weight: 1
  reconstruction: denoising # each language to itself: denoising, copying or none
  reconstruction_weight: 1
  reconstruction_share: 0.05 # of the batches of parallel text; 1 unless all modules are tied
  drop: 0.1 # denoising drops this share of the tokens,
  shuffle: 4 # and moves the rest by less than this many places
  distance: contrastive # between parallel sentences: contrastive, correlation, maximum or none
  distance_weight: 0.3 # 1 for correlation and maximum
  temperature: 0.1 # of contrastive
  label_smoothing: 0.1
  sampled_symbols: 1000 # the fewest in a batch's softmax; null for all, as from a parent run
  adversary_weight: 0 # of a language discriminator, whose gradient reaches the encoders reversed
  # Untrained pairs learn from text that the system makes through a pivot; true with denoising.
  back_translation: true # from synthetic text to real
  forward_translation: true # from real text to synthetic; follows back_translation
  synthesis_share: 0.5 # of the steps after synthesis_start; 0.8 unless all are tied
  synthesis_start: 2100 # the step; it follows from train.steps
  synthesis_every: 400 # steps until new text is made; the rest of the run, from 100 to 10,000
  rehearsal_share: 0 # of the batches, on the parent's own translations [tuning]
  terms: [] # your own, as in [{type: MyTerm, weight: 0.1, options: {margin: 1}}]

train:
  steps: 2500 # updates [size] [text] [tuning]
  seed: 1
  batch_tokens: 1024 # rows × padded length of one side, over all replicas [size]
  accumulate: 1 # batches in an update [tuning]
  buckets: null # lengths to pad to: 32; 8 under XLA, which compiles for each
  lanes: null # parts of a batch that a CPU runs side by side: one for each core, if they are large
  tied: true # alike modules learn the same weights; false with copying, and from a parent run
  max_length: 100 # pieces; a pair with a longer side is dropped
  optimizer: muon # Muon for hidden matrices and Adam for the rest; or adam for all [tuning]
  learning_rate: 0.01 # the peak; 0.3 times as much with adam [size] [tuning]
  schedule: linear # after warm-up: linear to zero, inverse_sqrt or constant
  warmup_steps: 250 # a tenth of the steps, up to 4000; 0 with a constant rate
  adam_beta1: 0.9 # also Muon's momentum
  adam_beta2: 0.98
  adam_epsilon: 1e-8
  weight_decay: 0 # an update shrinks matrices and embeddings by this × the learning rate
  clip_norm: 1 # of the whole gradient; null for no clipping
  validate_every: 500 # steps; a validation also saves a checkpoint [size]
  valid_sentences: 300 # in each direction, translated greedily
  best_by: bleu # the validation figure that picks `best`: bleu, chrf or loss
  patience: 10 # validations without a better figure before stopping; null never stops
  checkpoint_every: 500 # steps [size]
  keep_checkpoints: 3 # the newest, which `average` averages; the best is kept too
  log_every: 25 # steps between points in TensorBoard
  replicas: null # all GPUs, or one CPU; a number splits the CPU if there is no GPU
  xla: auto # or true, false; auto is true on GPUs
  precision: null # of matrix products: float32 or bfloat16; by default as suits the CPU
  profile: [] # the first and the last step to trace for TensorBoard, as in [20, 25]
  freeze: [] # modules whose weights stay, as in [decoder-de, encoder-*]
  pull_back: 0 # of the way to the parent's weights, after the last step [tuning]
  low_rank: null # fine-tune only a change of this rank to each matrix (LoRA), such as 16
  probes: true # at each validation, for TensorBoard
  callbacks: [] # your own, as in [MyCallback] or [{type: MyCallback, options: {every: 10}}]

search:
  beam: 3 # 1 is greedy; at most 64
  length_penalty: 1 # hypotheses are ranked by log-probability / length ** this
  length_ratio: 2 # an output has at most this × the source's length + 10 pieces
  target_symbols_only: true # with language coding, search only the target language's symbols
