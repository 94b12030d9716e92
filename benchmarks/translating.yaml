# The models that translation is timed with: one encoder, one decoder, and no other term.
data:
  train:
    - {dataset: multi30k, languages: [en, de], directions: [en-de]}
objective: {reconstruction: none, distance: none}
train: {probes: false}
