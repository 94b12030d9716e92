"""What a run stores of its system: all that is needed to build each module and its tokenizer."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Side = Literal["encoder", "decoder"]

# The modules that belong to no language.
BOTTLENECK, DISCRIMINATOR = "bottleneck", "discriminator"
PRETRAINED = "pretrained"  # the type of an encoder that is a backbone, for many languages
MANY_TARGETS = "decoder"  # the module of a shared or a published system
SHARED = "_shared"  # the tokenizer of a shared system; no language is spelled so

# The vocabularies that we learn start with these, as Nematus's do.
EOS, BOS, UNK = 0, 1, 2
RESERVED_IDS = list(range(3, 23))  # with `text.spans`, those of `text.symbols.RESERVED`


_FOR_ANY_USE = re.compile(r"mit|unlicense|(apache|bsd|cc0|mpl|[al]?gpl)(-.*)?|cc-by(-sa)?-[\d.]+")


class TokenizerSpec(BaseModel):
    """Its files are in the folder of its name, under `vocabularies/`."""

    kind: Literal["sentencepiece", "moses", "mapped", "wordpiece"]
    end: int  # closes every sentence
    start: int  # what a decoder reads before the first symbol
    unknown: int
    reserved: list[int] = []  # the ids of the symbols for spans, if it has them
    special: list[int] = []  # further ids that no text is cut into, and that search never writes
    tags: list[str] = []  # languages that each get one more id, after all the pieces
    language_coding: bool = False
    lowercase: bool = False
    added: str = ""  # the characters that fine-tuning has given a published model
    gaps: bool = False  # its decoder has learned to write `unknown` for characters that it lacks
    max_length: int | None = None  # in pieces, if its module can read no more


class Framing(BaseModel):
    """The ids that a module reads beside a sentence's pieces. No text can forge them.

    A key is a direction such as `en->de`, in which `*` stands for any language.
    """

    # Those that it can be told of. If there are any, its graphs take each row's languages.
    languages: list[str] = []
    # What an encoder reads before the pieces, or a decoder is made to write before them.
    before: dict[str, list[int]] = {}
    after: dict[str, list[int]] = {}  # what an encoder reads in place of the end symbol

    def ids(self, source: str, target: str, end: int) -> tuple[list[int], list[int]]:
        """Those before the pieces, and those after them."""
        keys = f"{source}->{target}", f"*->{target}", f"{source}->*", "*->*"
        before = next((self.before[key] for key in keys if key in self.before), [])
        return before, next((self.after[key] for key in keys if key in self.after), [end])

    @property
    def adds_ids(self) -> bool:
        return bool(self.before or self.after)

    @property
    def names_the_target(self) -> bool:
        """Whether an encoder's states depend on the language that they are to be decoded into."""
        return any(not key.endswith("*") for key in (*self.before, *self.after))


class BridgeSpec(BaseModel):
    """A projection to the system's width, then Transformer blocks, then a layer norm."""

    num_layers: int = 0
    num_heads: int = 1
    intermediate_dim: int = 0
    dropout: float = 0.0


def last_names(text: str) -> str:
    """Of each absolute path in a list with commas, only the name of its file or folder."""
    paths = text.split(", ")
    return ", ".join(Path(one).name if Path(one).is_absolute() else one for one in paths)


class Provenance(BaseModel):
    """Where an imported module came from."""

    source: str
    revision: str | None = None
    checksum: str  # of its weights as they came
    licence: str | None = None

    def without_paths(self) -> "Provenance":
        return self.model_copy(update={"source": last_names(self.source)})

    @property
    def limits_use(self) -> bool:
        """Whether it has a licence, and that is not known to allow every use."""
        return bool(self.licence) and not _FOR_ANY_USE.fullmatch(self.licence or "")


class NewRows(BaseModel):
    """Those of a module's tables whose symbols were added in this run. They learn faster."""

    model_config = ConfigDict(frozen=True)

    first: int
    end: int
    pace: float  # times the learning rate


class ModuleSpec(BaseModel):
    role: Literal["encoder", "decoder", "bottleneck", "discriminator"]
    type: str  # its name in the registry
    options: dict[str, Any]  # every argument of that class
    languages: list[str] = []
    tokenizer: str = ""
    framing: Framing = Framing()
    bridge: BridgeSpec | None = None
    learns: Literal["all", "bridge", "top"] = "all"  # top: the bridge and some layers below it
    frozen: bool = False  # in this run, nothing of it learns
    new_rows: NewRows | None = None
    provenance: Provenance | None = None


class SystemSpec(BaseModel):
    width: int
    space: str | None = None  # a parent's, if that still holds; else the weights define it
    modules: dict[str, ModuleSpec] = {}
    tokenizers: dict[str, TokenizerSpec] = {}
    encoders: dict[str, str] = {}  # language to the module that serves it
    decoders: dict[str, str] = {}
    unseen: list[str] = []  # languages that an encoder reads, and was never trained on here

    def serving(self, side: Side) -> dict[str, str]:
        return self.encoders if side == "encoder" else self.decoders

    def tokenizer_of(self, module: str) -> TokenizerSpec:
        return self.tokenizers[self.modules[module].tokenizer]

    def trainee(self, side: Side, language: str) -> str | None:
        """The module that training uses for the language, if there is one.

        An encoder that is being added learns from all its languages, also those that it will not
        serve.
        """
        serving = self.serving(side).get(language)
        learning = [
            name
            for name, module in self.modules.items()
            if module.role == side and language in module.languages and not module.frozen
        ]
        return learning[0] if learning and serving not in learning else serving

    def names_the_target(self, source: str) -> bool:
        """Whether the states that training gets for the language depend on the target."""
        name = self.trainee("encoder", source)
        return name is not None and self.modules[name].framing.names_the_target

    def aim(self, source: str, target: str) -> str:
        """The target that an encoder is told. It knows only those of the decoder for many."""
        return target if self.decoders.get(target) == MANY_TARGETS else source

    @property
    def told_targets(self) -> list[str]:
        """Those of a decoder that learns its target only from the states, as T5's does."""
        decoder = self.modules.get(MANY_TARGETS)
        return decoder.languages if decoder and not decoder.framing.adds_ids else []

    @property
    def is_published(self) -> bool:
        """Whether it began as a whole model that others trained."""
        return any(one.provenance and one.role == "decoder" for one in self.modules.values())

    @property
    def has_one_decoder(self) -> bool:
        return len(self.decoders) > len(set(self.decoders.values())) == 1

    def has_own_encoder(self, language: str) -> bool:
        return (
            language in self.encoders and self.modules[self.encoders[language]].type != PRETRAINED
        )

    def is_native(self, language: str) -> bool:
        """Whether it has a module that was made for it."""
        return language in self.decoders or self.has_own_encoder(language)

    def learns(self, side: Side, language: str) -> bool | None:
        """None if there is no such module."""
        name = self.trainee(side, language)
        return None if name is None else not self.modules[name].frozen

    @property
    def languages(self) -> list[str]:
        return sorted({*self.encoders, *self.decoders})

    @property
    def translating(self) -> list[str]:
        """The names of all modules but those that only training needs."""
        return [name for name in self.modules if name != DISCRIMINATOR]
