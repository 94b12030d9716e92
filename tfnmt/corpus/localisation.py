"""gettext catalogs and XLIFF files as corpora: their finished translations."""

from pathlib import Path

from tfnmt.config import CorpusConfig
from tfnmt.corpus.aligned import Columns
from tfnmt.corpus.lines import open_bytes
from tfnmt.corpus.units import align_units
from tfnmt.errors import TfnmtError
from tfnmt.formats.gettext import read_catalog, translated_pairs
from tfnmt.formats.xliff import Xliff, plain_text
from tfnmt.languages import matches


def _content(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()


def _sides(path: Path, codes: list[str], source: str | None, target: str | None) -> tuple[str, str]:
    """What the file does not say follows from `codes`, whose first is taken for the source."""
    if len(codes) > 2:
        raise TfnmtError(f"{path} has two languages, not {len(codes)}. List each pair by itself.")
    target = target and target.partition("@")[0]
    for stated in filter(None, (source, target)):
        if len(codes) == 2 and not matches(stated, codes):
            raise TfnmtError(f"{path} says that it is in {stated}, not in {' or '.join(codes)}.")
    others = [code for code in codes if not any(matches(s, [code]) for s in (source, target) if s)]
    source = source or (others.pop(0) if others else "source")
    return source, target or (others[0] if others else "target")


def read_gettext(path: Path, config: CorpusConfig, *, compiled: bool) -> Columns:
    """A compiled catalog has no lines, so its entries are numbered."""
    catalog = read_catalog(_content(path), str(path), compiled=compiled)
    sides = _sides(path, config.codes, None, catalog.metadata.get("Language"))
    units = [(n, dict(zip(sides, pair, strict=True))) for n, *pair in translated_pairs(catalog)]
    return align_units(lambda: units or [(1, dict.fromkeys(sides, ""))], config.codes, str(path))


def read_xliff(path: Path, config: CorpusConfig) -> Columns:
    units = []
    for unit in Xliff(_content(path), str(path)).units:
        if unit.is_finished:
            source, target = _sides(path, config.codes, *unit.languages)
            texts = {source: plain_text(unit.source), target: plain_text(unit.target)}
            units.append((unit.element.sourceline, texts))
    blank = [(1, dict.fromkeys(config.codes, ""))]
    return align_units(lambda: units or blank, config.codes, str(path))
