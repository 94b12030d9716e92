"""The sentence pairs on which each direction is judged."""

import hashlib
from importlib.metadata import version
from os import PathLike
from typing import Literal, NamedTuple

from tfnmt.config import DataConfig, read_settings, resolve
from tfnmt.corpus import Corpus, read_splits
from tfnmt.corpus.aligned import text_digest
from tfnmt.engines.manifest import Manifest
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction

Pairs = list[tuple[str, str]]  # source, reference

HeldOut = Literal["valid", "test"]


class Text(NamedTuple):
    split: HeldOut
    corpora: list[Corpus]


def held_out_text(
    own: DataConfig, split: str | None, data: str | PathLike[str] | None, *, prefer: HeldOut
) -> Text:
    """From the config `data` if given. Without a `split`, the preferred one unless it is absent."""
    if split not in (None, "valid", "test"):
        raise TfnmtError(f"The split must be valid or test, not {split!r}.")
    corpora = resolve(read_settings(data)).data if data else own
    other: HeldOut = "test" if prefer == "valid" else "valid"
    present = getattr(corpora, prefer) or getattr(corpora.hold_out, prefer)
    chosen = prefer if split == prefer or (present and not split) else other
    return Text(chosen, read_splits(corpora, [chosen])[chosen])


def parallel_text(corpora: list[Corpus], manifest: Manifest) -> dict[Direction, Pairs]:
    """Every direction that the text covers and the model can run, without blank pairs.

    A language that is reconstructed is also paired with itself, on its first corpus.
    """
    text: dict[Direction, Pairs] = {}
    for corpus in corpora:
        own = [(code, code) for code in corpus.columns]
        for source, target in [
            *corpus.directions,
            *(d for d in own if d in manifest.trained and d not in text),
        ]:
            if source in manifest.encoders and target in manifest.decoders:
                pairs = zip(corpus.columns[source], corpus.columns[target], strict=True)
                text.setdefault((source, target), []).extend(filter(all, pairs))
    return {direction: text[direction] for direction in sorted(text) if text[direction]}


def fingerprint(weights: str, corpora: list[Corpus], *settings: object) -> str:
    """Equal for two measurements that must give the same figures."""
    parts = version("tfnmt"), weights, text_digest(corpora), *settings
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
