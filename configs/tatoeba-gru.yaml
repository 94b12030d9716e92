# Mullov's system at laptop size: one shared GRU for all 20 directions among five languages.
# docs/results.md says where the text in data/tatoeba/ comes from.
data:
  train:
    - files: {en: ../data/tatoeba/tatoeba.en-de.en.gz, de: ../data/tatoeba/tatoeba.en-de.de.gz}
    - files: {de: ../data/tatoeba/tatoeba.de-it.de.gz, it: ../data/tatoeba/tatoeba.de-it.it.gz}
    - files: {de: ../data/tatoeba/tatoeba.de-nl.de.gz, nl: ../data/tatoeba/tatoeba.de-nl.nl.gz}
    - files: {de: ../data/tatoeba/tatoeba.de-ro.de.gz, ro: ../data/tatoeba/tatoeba.de-ro.ro.gz}
    - files: {en: ../data/tatoeba/tatoeba.en-it.en.gz, it: ../data/tatoeba/tatoeba.en-it.it.gz}
    - files: {en: ../data/tatoeba/tatoeba.en-nl.en.gz, nl: ../data/tatoeba/tatoeba.en-nl.nl.gz}
    - files: {en: ../data/tatoeba/tatoeba.en-ro.en.gz, ro: ../data/tatoeba/tatoeba.en-ro.ro.gz}
    - files: {it: ../data/tatoeba/tatoeba.it-nl.it.gz, nl: ../data/tatoeba/tatoeba.it-nl.nl.gz}
    - files: {it: ../data/tatoeba/tatoeba.it-ro.it.gz, ro: ../data/tatoeba/tatoeba.it-ro.ro.gz}
    - files: {nl: ../data/tatoeba/tatoeba.nl-ro.nl.gz, ro: ../data/tatoeba/tatoeba.nl-ro.ro.gz}
  # Tatoeba repeats its sentences across pairs, so they are held out by sentence, not by line.
  hold_out: {valid: 50, test: 200}
  temperature: 1.5
text:
  kind: moses
  spans: false
  merges: 2500
  target_forcing: both
  language_coding: true
model:
  architecture: gru
  sharing: shared
objective:
  reconstruction: none
  distance: none
train:
  steps: 3000
  batch_tokens: 640
  accumulate: 3 # a batch has one pair of languages, and an update learns more from several
  tied: false
  max_length: 40
  weight_decay: 0.1
  keep_checkpoints: 6 # for `tfnmt probe`
  probes: false
