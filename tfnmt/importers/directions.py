"""A published model's languages, and the ids by which each family is told of them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfnmt.config.specs import Framing, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.importers import hub, marian_files
from tfnmt.importers.hub import Published
from tfnmt.importers.pieces import Piece, read_pieces
from tfnmt.importers.saving import Text, Tokenizer
from tfnmt.languages import Direction, label, name_of, ordinary_codes, primary
from tfnmt.text.symbols import UNKNOWN

# In the order of their tags, which its files do not list.
_M2M_100 = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha
    he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my
    ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz
    vi wo xh yi yo zh zu
""".split()  # noqa: SIM905
_T5_TASK = re.compile(r"translation_([a-z]{2,3})_to_([a-z]{2,3})")
_MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2})?)>")
_NLLB_TAG = re.compile(r"([a-z]{3}_[A-Z][a-z]{3})")
_MBART_TAG = re.compile(r"([a-z]{2})_[A-Z]{2}")
_OPUS_NAME = re.compile(r"opus-mt-(?:tc-\w+-)?(\w+)-(\w+)(?:@.*)?$")


class Named(NamedTuple):
    """What the user says of a model that does not name its direction."""

    source: str | None = None
    target: str | None = None
    prefix: str = ""

    def direction(self, model: Published) -> Direction:
        if not (self.source and self.target):
            raise TfnmtError(
                f"{model.name} does not say which languages it translates between. Run "
                "`tfnmt import-hf` with --from and --to, and any --prefix that it was tuned with."
            )
        return self.source, self.target


def _tags(pattern: re.Pattern[str], pieces: ModelProto) -> dict[str, int]:
    """By ordinary code."""
    ids = {m[1]: i for i, one in enumerate(pieces.pieces) if (m := pattern.fullmatch(one.piece))}
    return {code: ids[own] for code, own in ordinary_codes(ids).items()}


def _tokenizer(model: Published, pieces: ModelProto, tags: dict[str, int]) -> Tokenizer:
    config = model.json("config.json")
    for index in tags.values():
        pieces.pieces[index].type = Piece.CONTROL
    end, start = config["eos_token_id"], config.get("decoder_start_token_id")
    if start is None:
        start = config["pad_token_id"] if "t5" in config["model_type"] else end
    pieces.trainer_spec.unk_surface = UNKNOWN
    kinds = [one.type for one in pieces.pieces]
    spec = TokenizerSpec(
        kind="sentencepiece",
        end=end,
        start=start,
        unknown=kinds.index(Piece.UNKNOWN),
        special=[i for i, kind in enumerate(kinds) if kind == Piece.CONTROL and i != end],
        gaps=not pieces.trainer_spec.byte_fallback,
    )
    return Tokenizer(spec, pieces.SerializeToString())


def _t5(model: Published, rows: int, named: Named) -> Text:
    """A prefix of the source names the direction or, in MADLAD-400, the target."""
    pieces = read_pieces(model, "spiece.model", rows, fairseq=False)
    encode = sentencepiece.SentencePieceProcessor(model_proto=pieces.SerializeToString()).encode
    tasks = model.json("config.json").get("task_specific_params") or {}
    prefixes = {
        (way[1], way[2]): task["prefix"]
        for key, task in tasks.items()
        if (way := _T5_TASK.fullmatch(key))
    }
    tags = _tags(_MADLAD_TAG, pieces)
    if tags and not named.prefix:
        before = {}
        for code, index in tags.items():
            is_special = pieces.pieces[index].type == Piece.CONTROL
            before[f"*->{code}"] = [index] if is_special else encode(pieces.pieces[index].piece)
        directions = [(source, target) for source in tags for target in tags if source != target]
    else:
        if named.prefix or not prefixes:
            prefixes = {named.direction(model): named.prefix}
        before = {label(way): encode(prefix) for way, prefix in prefixes.items() if prefix}
        directions = list(prefixes)
    reads = Framing(languages=sorted({code for way in directions for code in way}), before=before)
    if len(directions) == 1:
        reads = Framing(before={"*->*": before[label(directions[0])]} if before else {})
    tokenizer = _tokenizer(model, pieces, tags)
    return Text(directions, tokenizer, tokenizer, reads)


def _tagged(model: Published, tokenizer: Tokenizer, tags: dict[str, int]) -> Text:
    """The encoder reads the source's tag, and the decoder is made to write the target's."""
    if not tags:
        raise TfnmtError(f"The tokenizer of {model.name} lists no languages.")
    sources = ["en"] if "one-to-many" in model.name else sorted(tags)  # as two of mBART-50 are
    targets = ["en"] if "many-to-one" in model.name else sorted(tags)
    own = {f"{code}->*": [tags[code]] for code in sources}
    reads = Framing(languages=sorted(tags), before=own)
    if model.json("tokenizer_config.json").get("legacy_behaviour"):
        after = {key: [tokenizer.spec.end, *tag] for key, tag in own.items()}
        reads = Framing(languages=sorted(tags), after=after)
    writes = Framing(
        languages=sorted(tags), before={f"*->{code}": [tags[code]] for code in targets}
    )
    directions = [(source, target) for source in sources for target in targets if source != target]
    return Text(directions, tokenizer, tokenizer, reads, writes)


def _fairseq(model: Published, rows: int, pattern: re.Pattern[str]) -> Text:
    pieces = read_pieces(model, "sentencepiece.bpe.model", rows, fairseq=True)
    tags = _tags(pattern, pieces)
    return _tagged(model, _tokenizer(model, pieces, tags), tags)


def _mbart(model: Published, rows: int, named: Named) -> Text:
    """mBART-25, which puts its tags elsewhere, has no Swedish."""
    text = _fairseq(model, rows, _MBART_TAG)
    if "sv" not in text.writes.languages:
        raise TfnmtError(f"{model.name} is an mBART-25. tfnmt imports only mBART-50.")
    return text


def _m2m_100(model: Published, rows: int, named: Named) -> Text:
    if not model.fetch("vocab.json"):
        return _fairseq(model, rows, _NLLB_TAG)
    hub.refuse_variants(
        model.name, model.json("tokenizer_config.json"), {"language_codes": ("m2m100",)}
    )
    model.fetch(name := "sentencepiece.bpe.model")
    symbols, cutter = marian_files.read_side(model.folder / "vocab.json", model.folder / name)
    first, symbols = len(symbols), symbols + [f"__{code}__" for code in _M2M_100]
    tags = {code: first + _M2M_100.index(own) for code, own in ordinary_codes(_M2M_100).items()}
    end, special = symbols.index("</s>"), [*map(symbols.index, ("<s>", "<pad>")), *tags.values()]
    spec = TokenizerSpec(
        kind="mapped",
        end=end,
        start=end,
        unknown=symbols.index("<unk>"),
        special=special,
        gaps=True,
    )
    tokenizer = Tokenizer(spec, cutter, symbols + [""] * (rows - len(symbols)))
    return _tagged(model, tokenizer, tags)


def _languages_in(listed: str | None) -> list[str]:
    """Empty for a group of languages, such as `ROMANCE` or `mul`."""
    codes = [
        code for code in re.split("[+,]", listed or "") if re.fullmatch(r"[a-z]{2,3}(_\w+)?", code)
    ]
    return [code for code in ordinary_codes(codes) if name_of(code) != code and code != "mul"]


def _marian(model: Published, rows: int, named: Named) -> Text:
    """Its languages are in its tokenizer's config or in its name; a group's, on its card."""
    model.fetch("*vocab.json", "source.spm", "target.spm")
    source, target = marian_files.read_sides_on_hugging_face(model.folder)
    config, in_name = model.json("tokenizer_config.json"), _OPUS_NAME.search(model.name)
    sources = _languages_in(config.get("source_lang") or (in_name and in_name[1]))
    targets = _languages_in(config.get("target_lang") or (in_name and in_name[2]))
    targets = list(marian_files.tags_of(source.symbols)) or targets
    if named.source and named.target:
        sources, targets = [named.source], [named.target]
    elif not sources:
        card = hub.read_card(model.folder).languages
        sources = [code for code in card if list(map(primary, targets)) != [code]]
    if not (sources and targets):
        named.direction(model)
    start = model.json("config.json").get("decoder_start_token_id")
    return marian_files.text_of(source, target, sources, targets, start)


_READERS: dict[str, Callable[[Published, int, Named], Text]] = {
    "t5": _t5,
    "mt5": _t5,
    "m2m_100": _m2m_100,
    "mbart": _mbart,
    "marian": _marian,
}


def read_text(model: Published, named: Named) -> Text:
    config = model.json("config.json")
    return _READERS[config["model_type"]](model, config["vocab_size"], named)
