"""Modules on CTranslate2. That takes no states, so each pair of modules becomes one model."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import numpy as np

from tfnmt.config.specs import Side
from tfnmt.engines.ctranslate.device import choose_device
from tfnmt.engines.ctranslate.search import Hypothesis, Ids, Searcher, tokens
from tfnmt.engines.ctranslate.stored import Module
from tfnmt.engines.engine import WARM_UP_TEXT, Embedding, Engine, Output, Query, Score, Search
from tfnmt.engines.manifest import Manifest
from tfnmt.languages import Direction
from tfnmt.runtime import Once, chains, cores
from tfnmt.text.alignments import Alignment, without_prefix
from tfnmt.text.habits import Habits
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.collection import Pretokenizer

_MOST_PAIRS_STARTED = 12  # as four languages have


class _Text(NamedTuple):
    ids: Ids  # without any framing
    too_long: list[str]  # its language, if it was cut


class CTranslateEngine(Engine):
    holds_to_spans = False
    rows_on_a_cpu = 32

    def __init__(self, manifest: Manifest, read: Callable[[str], Module]) -> None:
        """`read` gives a module by its name."""
        self._device = choose_device()
        self.manifest, self._modules, self._models = manifest, Once(read), Once(self._load)
        self._pretokenizers = Once[tuple[Side, str], Pretokenizer](
            lambda key: self._module(*key).pretokenizer(key[1])
        )
        self._barred = Once(self._find_barred)

    @property
    def is_on_a_gpu(self) -> bool:
        return self._device == "cuda"

    def _module(self, side: Side, language: str) -> Module:
        return self._modules(self.manifest.model(side, language))

    def _assemble(self, names: tuple[str, ...], folder: Path) -> None:
        from tfnmt.engines.ctranslate.assembling import assemble  # slow if PyTorch is installed

        assemble(list(map(self._modules, names)), self.manifest, folder)

    @contextmanager
    def _assembled(self, names: tuple[str, ...]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            self._assemble(names, Path(folder))
            yield Path(folder)

    def _load(self, names: tuple[str, ...]) -> Any:
        """Of an encoder and a decoder, or of an encoder alone."""
        kind = ctranslate2.Translator if names[1:] else ctranslate2.Encoder
        with self._assembled(names) as folder:
            return kind(
                str(folder), self._device, inter_threads=chains(), intra_threads=cores() // chains()
            )

    def _find_barred(self, target: str) -> set[int]:
        vocabulary = self._module("decoder", target).vocabulary
        allowed = vocabulary.allowed(own_symbols_only=self.manifest.search.target_symbols_only)
        return set(np.flatnonzero(~allowed[vocabulary.index(target)]).tolist())

    def _directions_by_pair(self, ways: Iterable[Direction]) -> dict[tuple[str, str], Direction]:
        """One for each pair of modules."""
        encoders, decoders = self.manifest.encoders, self.manifest.decoders
        return {(encoders[x], decoders[y]): (x, y) for x, y in ways if x != y}

    def warm_up(self) -> None:
        """Starts every pair of modules or, if those would fill the memory, the trained ones."""
        for code in self.manifest.encoders:
            self._pretokenizers(("encoder", code))
        for code in self.manifest.decoders:
            self._pretokenizers(("decoder", code))
        pairs = self._directions_by_pair(product(self.manifest.encoders, self.manifest.decoders))
        if len(pairs) > _MOST_PAIRS_STARTED:
            pairs = self._directions_by_pair(self.manifest.trained)
        for source, target in pairs.values():
            self.search([Query(WARM_UP_TEXT)], Search(source, (target,), beam=1))
        assembled = {model for pair in self._models.made for model in pair}
        for model in {*self.manifest.models} - assembled:
            self._modules(model).arrays()

    def habits(self, side: Side, language: str) -> Habits:
        return self._module(side, language).habits(language)

    def _pair(self, source: str, target: str) -> Any:
        return self._models((self.manifest.encoders[source], self.manifest.decoders[target]))

    def _searcher(self, source: str, target: str) -> Searcher:
        decoder = self._module("decoder", target)
        end = decoder.vocabulary.spec.end
        forced, _ = decoder.spec.framing.ids(target, target, end)
        return Searcher(self._pair(source, target), self.manifest.search, forced, end)

    def _texts(self, texts: Sequence[str], side: Side, language: str) -> list[_Text]:
        vocabulary, most = self._module(side, language).vocabulary, self.manifest.max_length
        prepare = self._pretokenizers((side, language)).prepare
        every = (vocabulary.encode(prepare(text), language) for text in texts)
        return [_Text(ids[:most], [language] if ids[most:] else []) for ids in every]

    def _sources(self, queries: Sequence[Query], language: str) -> list[_Text]:
        return self._texts([query.text for query in queries], "encoder", language)

    def _frame(self, source: str, target: str) -> tuple[Ids, Ids]:
        encoder, aim = self._module("encoder", source), self.manifest.aim(source, target)
        return encoder.spec.framing.ids(source, aim, encoder.vocabulary.spec.end)

    def _framed(self, texts: Sequence[_Text], source: str, target: str) -> list[Ids]:
        before, after = self._frame(source, target)
        return [before + text.ids + after for text in texts]

    def lengths(self, queries: Sequence[Query], source: str) -> list[int]:
        return [len(text.ids) + 1 for text in self._sources(queries, source)]

    def search(self, queries: Sequence[Query], search: Search) -> list[list[list[Output]]]:
        texts = self._sources(queries, search.source)
        by_target = [self._outputs(queries, texts, search, target) for target in search.targets]
        return list(map(list, zip(*by_target, strict=True)))

    def _outputs(
        self, queries: Sequence[Query], texts: list[_Text], search: Search, target: str
    ) -> list[list[Output]]:
        framed = self._framed(texts, search.source, target)
        rows = [row for row, text in enumerate(texts) if text.ids]
        some, sources = [queries[row] for row in rows], [framed[row] for row in rows]
        beams = self._beams(some, sources, search, target) if rows else []
        blank = Output("", 0.0, [], [], Alignment("", [], [], np.zeros((0, 0), np.float32)))
        outputs = [
            [blank if query.aligned else blank._replace(alignment=None)] for query in queries
        ]
        for row, beam in zip(rows, beams, strict=True):
            read = framed[row] if queries[row].aligned else None
            outputs[row] = [
                self._output(one, texts[row], read, search.source, target)
                for one in beam[: search.n_best]
            ]
        return outputs

    def _beams(
        self, queries: Sequence[Query], sources: list[Ids], search: Search, target: str
    ) -> list[list[Hypothesis]]:
        tokenizer = self._module("decoder", target).vocabulary.spec
        freed = set(tokenizer.reserved if search.held else ())
        if search.gaps and tokenizer.gaps and not search.held:
            freed.add(tokenizer.unknown)
        searcher = replace(
            self._searcher(search.source, target),
            settings=self.manifest.search.model_copy(update={"beam": search.beam}),
            barred=sorted(self._barred(target) - freed),
            attention=any(query.aligned for query in queries),
            shortlist=search.shortlist,
        )
        if not search.held:
            return searcher.search(sources)
        reserved = list(zip(tokenizer.reserved, RESERVED, strict=False))
        not_owed = [
            frozenset(index for index, symbol in reserved if symbol not in query.owed)
            for query in queries
        ]
        return searcher.search_held(sources, not_owed)

    def _output(
        self, found: Hypothesis, given: _Text, read: Ids | None, source: str, target: str
    ) -> Output:
        vocabulary, alignment = self._module("decoder", target).vocabulary, None
        text = self._pretokenizers(("decoder", target)).restore(vocabulary.decode(found.ids[:-1]))
        pieces = [vocabulary.symbols[index] for index in found.ids]
        if read:
            reader = self._module("encoder", source).vocabulary
            shown = [reader.symbols[index] for index in read]
            if not reader.spec.tags:  # a published model's prefix
                size = len(self._frame(source, target)[0])
                shown[:size] = [""] * size
            weights = np.array(found.attention, np.float32)[:, : len(read)]
            alignment = without_prefix(Alignment(text, shown, pieces, weights))
        cuts = self.cuts(too_long=given.too_long, stopped=[target] if found.stopped else [])
        return Output(text, found.score, pieces, cuts, alignment)

    def score(self, queries: Sequence[Query], source: str, target: str) -> list[Score]:
        texts = self._sources(queries, source)
        answers = self._texts([query.translation for query in queries], "decoder", target)
        values = self._searcher(source, target).score(
            self._framed(texts, source, target), [answer.ids for answer in answers]
        )
        return [
            Score(
                value if text.ids or answer.ids else 0.0,  # blank gives blank
                len(answer.ids) + 1,
                self.cuts(too_long=text.too_long + answer.too_long),
            )
            for value, text, answer in zip(values, texts, answers, strict=True)
        ]

    def logits(self, queries: Sequence[Query], source: str, target: str) -> np.ndarray:
        """As `Searcher.logits`."""
        framed = self._framed(self._sources(queries, source), source, target)
        return self._searcher(source, target).logits(framed)

    def embed(self, queries: Sequence[Query], language: str) -> list[Embedding]:
        texts = self._sources(queries, language)
        sources = self._framed(texts, language, language)
        encoder = self._models((self.manifest.encoders[language],))
        encoded = encoder.forward_batch(list(map(tokens, sources))).last_hidden_state
        found = np.array(encoded.to_device(ctranslate2.Device.cpu))
        return [
            Embedding(
                states[: len(ids)].mean(0) * bool(text.ids), self.cuts(too_long=text.too_long)
            )
            for states, ids, text in zip(found, sources, texts, strict=True)
        ]
