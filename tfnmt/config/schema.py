"""The keys of a config. Defaults that depend on other keys are in `defaults`."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from tfnmt.config.data import DataConfig, anchored
from tfnmt.config.section import Language, Pattern, Section

MAX_BEAM = 64
ARCHITECTURES = ("transformer", "gru")  # beside the users' own

Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]


def _file_or_module(source: str, info: ValidationInfo) -> str:
    return str(anchored(Path(source), info)) if source.endswith(".py") else source


Plugin = Annotated[str, AfterValidator(_file_or_module)]


class CallbackConfig(Section):
    type: str
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _take_a_bare_name(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given


class TermConfig(CallbackConfig):
    weight: NonNegativeFloat = 1.0


def _folder_or_name(source: str, info: ValidationInfo) -> str:
    folder = anchored(Path(source), info)
    return str(folder) if folder.exists() else source


class PretrainedConfig(Section):
    source: Annotated[str, AfterValidator(_folder_or_name)] | None = None
    languages: list[Language] = []
    layers: list[PositiveInt] = []
    trainable_layers: NonNegativeInt = 0
    pace: PositiveFloat = 0.02
    bridge_layers: NonNegativeInt = 2
    dropout: float = Field(default=0.1, ge=0, lt=1)


class TextConfig(Section):
    kind: Literal["sentencepiece", "moses"] = "sentencepiece"
    max_length: int = Field(default=256, ge=1, le=4096)
    vocabulary_size: int = Field(default=4000, ge=16)
    tokenize: bool = True
    truecase: bool = True
    merges: NonNegativeInt = 4000
    joint_bpe: bool = False
    target_forcing: Literal["start", "both"] = "start"
    language_coding: bool = False
    spans: bool = True
    made_up_share: float = Field(default=0.15, ge=0, le=1)
    keep: list[Pattern] = []

    @property
    def tokenized(self) -> bool:
        """Whether the user's text is in tokens already."""
        return self.kind == "moses" and not self.tokenize


class TransformerConfig(Section):
    encoder_layers: PositiveInt = 3
    decoder_layers: PositiveInt = 3
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 512
    dropout: Rate = 0.0


class GruConfig(Section):
    embedding: PositiveInt = 128
    state: PositiveInt = 128
    layer_norm: bool = True
    tied_embeddings: bool = True
    initialization: Literal["glorot", "nematus"] = "glorot"
    dropout_embedding: Rate = 0.0
    dropout_hidden: Rate = 0.0
    dropout_source: Rate = 0.0
    dropout_target: Rate = 0.0


class DvqConfig(Section):
    tables: PositiveInt = 32
    codes: int = Field(default=256, ge=2, le=65536)
    decay: Rate = 0.99
    commitment: NonNegativeFloat = 0.25
    warmup_steps: NonNegativeInt = 1250


class ModelConfig(Section):
    architecture: str = "transformer"
    encoder: str | None = None
    decoder: str | None = None
    encoders: dict[Language, str] = {}
    decoders: dict[Language, str] = {}
    sharing: Literal["per_language", "shared"] = "per_language"
    bottleneck: Literal["none", "dvq"] = "none"
    size: Literal["tiny", "fast", "small", "base"] = "tiny"
    width: PositiveInt = 128
    transformer: TransformerConfig = TransformerConfig()
    gru: GruConfig = GruConfig()
    dvq: DvqConfig = DvqConfig()
    pretrained: PretrainedConfig = PretrainedConfig()
    options: dict[str, dict[str, Any]] = {}  # by type

    def type_of(self, side: str, language: str) -> str:
        if side == "encoder":
            return self.encoders.get(language) or self.encoder or self.architecture
        return self.decoders.get(language) or self.decoder or self.architecture

    @property
    def architectures(self) -> set[str]:
        sides = {self.encoder or self.architecture, self.decoder or self.architecture}
        return sides | {*self.encoders.values(), *self.decoders.values()}

    @property
    def shared(self) -> bool:
        return self.sharing == "shared"

    @property
    def quantized(self) -> bool:
        return self.bottleneck == "dvq"

    def module(self, side: str, language: str) -> str:
        """The name of a language's encoder or decoder: `encoder-de`, or `encoder` if shared."""
        return side if self.shared else f"{side}-{language}"


class ObjectiveConfig(Section):
    translation_weight: NonNegativeFloat = 1.0
    reconstruction: Literal["denoising", "copying", "none"] = "denoising"
    reconstruction_weight: NonNegativeFloat = 1.0
    reconstruction_share: Share = 0.05
    drop: Rate = 0.1
    shuffle: NonNegativeFloat = 4.0
    distance: Literal["contrastive", "correlation", "maximum", "none"] = "contrastive"
    distance_weight: NonNegativeFloat = 0.3
    temperature: PositiveFloat = 0.1
    label_smoothing: Rate = 0.1
    sampled_symbols: PositiveInt | None = 1000
    adversary_weight: NonNegativeFloat = 0.0
    back_translation: bool = True
    forward_translation: bool = True
    synthesis_share: Share = 0.5
    synthesis_start: NonNegativeInt = 2100
    synthesis_every: PositiveInt = 400
    rehearsal_share: Rate = 0.0
    terms: list[TermConfig] = []

    @property
    def reconstructs(self) -> bool:
        return self.reconstruction != "none" and self.reconstruction_weight > 0

    @property
    def aligns(self) -> bool:
        return self.distance != "none" and self.distance_weight > 0

    def round_of(self, step: int) -> int | None:
        """When the synthetic text for the update after `step` is made, if there is any."""
        if step < self.synthesis_start or not (self.back_translation or self.forward_translation):
            return None
        return step - (step - self.synthesis_start) % self.synthesis_every


class TrainConfig(Section):
    steps: PositiveInt = 2500
    seed: int = Field(default=1, ge=0, lt=2**31)
    batch_tokens: PositiveInt = 1024
    accumulate: PositiveInt = 1
    buckets: int | None = Field(default=None, ge=1, le=64)  # a run stores the number chosen
    lanes: int | None = Field(default=None, ge=1, le=256)  # likewise
    tied: bool = True
    max_length: int = Field(default=100, ge=1, le=4096)
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 1e-2
    schedule: Literal["linear", "inverse_sqrt", "constant"] = "linear"
    warmup_steps: NonNegativeInt = 250
    adam_beta1: Rate = 0.9
    adam_beta2: Rate = 0.98
    adam_epsilon: PositiveFloat = 1e-8
    weight_decay: float = Field(default=0.0, ge=0, le=1)
    clip_norm: PositiveFloat | None = 1.0
    validate_every: PositiveInt = 500
    valid_sentences: PositiveInt = 300
    best_by: Literal["bleu", "chrf", "loss"] = "bleu"
    patience: PositiveInt | None = 10
    checkpoint_every: PositiveInt = 500
    keep_checkpoints: PositiveInt = 3
    log_every: PositiveInt = 25
    replicas: PositiveInt | None = None
    xla: Literal["auto"] | bool = "auto"
    precision: Literal["float32", "bfloat16"] | None = None  # chosen on each machine
    profile: list[PositiveInt] = Field(default=[], max_length=2)
    freeze: list[str] = []
    pull_back: Rate = 0.0
    low_rank: int | None = Field(default=None, ge=1, le=1024)
    probes: bool = True
    callbacks: list[CallbackConfig] = []

    def compiles(self, gpu: bool) -> bool:
        """On a CPU, XLA's code is no faster than oneDNN's, and it needs coarse buckets."""
        return gpu if self.xla == "auto" else self.xla

    def frozen(self, module: str) -> bool:
        return any(fnmatchcase(module.lower(), pattern.lower()) for pattern in self.freeze)


class SearchConfig(Section):
    beam: int = Field(default=3, ge=1, le=MAX_BEAM)
    length_penalty: float = Field(default=1.0, ge=0, le=5)
    length_ratio: float = Field(default=2.0, gt=0, le=10)
    target_symbols_only: bool = True


class TeacherConfig(Section):
    targets: list[Language] = []
    beam: int = Field(default=1, ge=1, le=MAX_BEAM)


class Config(Section):
    plugins: list[Plugin] = []
    data: DataConfig = DataConfig()
    teacher: TeacherConfig = TeacherConfig()
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    train: TrainConfig = TrainConfig()
    search: SearchConfig = SearchConfig()
