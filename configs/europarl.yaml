# English and French, from 688,000 pairs of the European Parliament's proceedings.
# docs/benchmarks.md says where the text in data/ comes from.
data:
  train:
    - files: {en: ../data/europarl-en-fr/train.en.gz, fr: ../data/europarl-en-fr/train.fr.gz}
  valid:
    - files: {en: ../data/wmt-en-fr/newstest2013.en.gz, fr: ../data/wmt-en-fr/newstest2013.fr.gz}
  test:
    - files: {en: ../data/wmt-en-fr/newstest2014.en.gz, fr: ../data/wmt-en-fr/newstest2014.fr.gz}
  clean: true
