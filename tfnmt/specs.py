"""What a run stores of its system: all that is needed to build each module and its tokenizer."""

from typing import Any, Literal

from pydantic import BaseModel

Side = Literal["encoder", "decoder"]

# The modules that belong to no language.
BOTTLENECK, DISCRIMINATOR = "bottleneck", "discriminator"
SHARED = "_shared"  # the tokenizer of a shared system; no language is spelled so


class TokenizerSpec(BaseModel):
    """Its files are in the folder of its name, under `vocabularies/`."""

    kind: Literal["sentencepiece", "moses"]
    end: int  # closes every sentence
    start: int  # what a decoder reads before the first symbol
    unknown: int
    reserved: list[int] = []  # the ids of the symbols for spans, if it has them
    prefix: list[int] = []  # what an encoder reads before every sentence
    tags: list[str] = []  # the languages that a shared encoder can be told to aim for
    tags_at_both_ends: bool = False
    language_coding: bool = False


class BridgeSpec(BaseModel):
    """A projection to the system's width, then Transformer blocks, then a layer norm."""

    num_layers: int = 0
    num_heads: int = 1
    intermediate_dim: int = 0
    dropout: float = 0.0


class ModuleSpec(BaseModel):
    role: Literal["encoder", "decoder", "bottleneck", "discriminator"]
    type: str  # its name in the registry
    options: dict[str, Any]  # every argument of that class
    languages: list[str] = []
    tokenizer: str = ""
    bridge: BridgeSpec | None = None
    learns: Literal["all", "bridge"] = "all"
    frozen: bool = False  # in this run, nothing of it learns


class SystemSpec(BaseModel):
    width: int
    space: str | None = None  # a parent's, if that still holds; else the weights define it
    modules: dict[str, ModuleSpec] = {}
    tokenizers: dict[str, TokenizerSpec] = {}
    encoders: dict[str, str] = {}  # language to the module that serves it
    decoders: dict[str, str] = {}

    def serving(self, side: Side) -> dict[str, str]:
        return self.encoders if side == "encoder" else self.decoders

    def tokenizer_of(self, module: str) -> TokenizerSpec:
        return self.tokenizers[self.modules[module].tokenizer]

    def trainee(self, side: Side, language: str) -> str | None:
        """The module that training uses for the language, if there is one."""
        return self.serving(side).get(language)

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
