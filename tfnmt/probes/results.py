"""What the probes found, as data. Rates are shares from 0 to 1."""

from pydantic import BaseModel

FREE, FORCED = "free contexts", "forced contexts"


class Accuracy(BaseModel):
    value: float
    low: float  # a 95% interval over sentences
    high: float
    majority: float  # of always guessing the commonest class
    shuffled: float | None  # of the same classifier on shuffled labels
    by_construction: bool  # the design can give the answer away, so a high value shows nothing
    classes: list[str]
    confusion: list[list[int]]  # rows are true, and columns guessed


class Probe(BaseModel):
    vectors: str
    classifier: str  # linear, relu, tanh or sigmoid
    fixed_target: bool  # a classifier of the source for each target
    step: int | None  # among `ProbeResults.checkpoints`
    held_out: int  # vectors
    source: Accuracy
    target: Accuracy | None = None
    pair: Accuracy | None = None


class Shift(BaseModel):
    """From contexts of `source`→`target` to those of `other`→`target`."""

    source: str
    other: str
    target: str
    sentences: int
    norm: float
    closed_form_error: float  # the distance from the mean difference, which is the optimum
    distance_before: float  # between held-out vectors and their counterparts
    distance_after: float


class ShiftSuccess(BaseModel):
    """Means over four-tuples (s, s′, t, t′)."""

    four_tuples: int
    learned: float
    same_target: float | None  # t′ = t
    other_target: float | None
    zero: float  # controls: no shift, and a random one of equal norm
    random: float


class Change(BaseModel):
    source: str
    target: str
    zero_shot: bool
    synthetic: bool  # trained on text that the system made through a pivot
    sentences: int
    bleu_before: float
    bleu_after: float
    off_target_before: float | None
    off_target_after: float | None


class Erasure(BaseModel):
    vectors: str
    probes: list[Probe]  # linear and relu, on the erased vectors
    changes: list[Change]


class Similarity(BaseModel):
    layer: str
    languages: tuple[str, str]
    sentences: int
    cka: float


class ProbeResults(BaseModel):
    split: str
    checkpoint: str
    shared: bool  # one encoder and one decoder for all languages
    languages: list[str]
    sentences: int  # each counted once, with all its translations
    fingerprint: str = ""  # of all that the figures depend on
    contexts: list[Probe] = []
    layers: list[Probe] = []
    checkpoints: list[Probe] = []
    shifts: list[Shift] = []
    shift_success: ShiftSuccess | None = None
    after_random_shifts: list[Probe] = []
    steering: list[Change] = []
    erasures: list[Erasure] = []
    similarity: list[Similarity] = []
    skipped: dict[str, str] = {}  # an experiment, and what it needs
