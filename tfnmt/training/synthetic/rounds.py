"""Rounds of training in which the system is its own teacher, for the pairs that have no text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfnmt.decoding.limits import has_loop
from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Engine, Output, Query, Search
from tfnmt.files import reading
from tfnmt.languages import label
from tfnmt.runs.folder import SYNTHETIC
from tfnmt.runs.loaded import LoadedRun
from tfnmt.text.symbols import RESERVED
from tfnmt.training.data.batches import Batches
from tfnmt.training.data.sentences import Sentences, Text
from tfnmt.training.data.tasks import Examples
from tfnmt.training.synthetic.files import TranslationFile
from tfnmt.training.synthetic.pivoting import Pivoted, pivoted_tasks

_STREAM = 2  # keeps the choice of rows apart from the batches' random streams
_ROUNDS_KEPT = 2  # the newest checkpoint may still be in the round before
_BATCH_SIZE = 256


def translate_as_trained(
    engine: Engine, sentences: list[str], source: str, target: str
) -> list[str]:
    """Of training text, which has symbols for its spans already. A translation has the same ones.

    A decoder that is trained on its own loops makes more of them in each round, so they are left
    out, unless there is nothing else.
    """
    queries = [Query(text, "".join(filter(RESERVED.__contains__, text))) for text in sentences]
    found: dict[Query, Output] = {}
    for held in (False, True):
        some = [query for query in queries if bool(query.owed) == held]
        outputs = Batcher(engine, _BATCH_SIZE).search(some, Search(source, (target,), 1, held=held))
        found |= {query: best for query, ((best,),) in zip(some, outputs, strict=True)}
    sound = [not (found[query].cuts or has_loop(found[query].pieces)) for query in queries]
    kept = sound if any(sound) else [True] * len(queries)
    return [found[query].text * keep for query, keep in zip(queries, kept, strict=True)]


class _Part(NamedTuple):
    """The rows of one corpus that a round translates into one language."""

    corpus: int
    task: int  # its place among the corpus's
    pivoted: Pivoted
    rows: np.ndarray
    sentences: list[str]
    path: Path


class Rounds:
    """A round's text is kept in files, since the weights that made it are soon gone."""

    def __init__(self, loaded: LoadedRun, examples: list[Examples]) -> None:
        self._loaded, self._config, self._examples = loaded, loaded.config, examples
        self._folder, record = loaded.run.path / SYNTHETIC, loaded.run.record
        self._tasks = [[] if one.rehearsed else pivoted_tasks(one.task, record) for one in examples]
        sizes = np.array([one.lengths.sum() for one in examples], float)
        weights = sizes ** (1 / self._config.data.temperature) * [one.weight for one in examples]
        self._shares, self._sizes = weights / weights.sum(), sizes

    def round_of(self, step: int) -> int | None:
        return self._config.objective.round_of(step) if any(self._tasks) else None

    def _tokenizer(self, language: str) -> str:
        """That of a side's `target` form."""
        system = self._loaded.system.spec
        module = system.trainee("decoder", language) or system.trainee("encoder", language)
        return system.modules[module or ""].tokenizer

    def _text(self, ids: Sentences, rows: np.ndarray, language: str) -> list[str]:
        name, tokenizers = self._tokenizer(language), self._loaded.tokenizers
        restore = tokenizers.pretokenizer(name, language).restore
        return [restore(tokenizers[name].decode(ids.row(row).tolist())) for row in rows.tolist()]

    def _parts(self, start: int) -> Iterator[_Part]:
        """With as many rows as the round can use."""
        train, objective = self._config.train, self._config.objective
        steps = objective.synthesis_share * objective.synthesis_every
        tokens = steps * train.accumulate * train.batch_tokens
        for number, (examples, tasks) in enumerate(zip(self._examples, self._tasks, strict=True)):
            part = tokens * self._shares[number] / self._sizes[number]
            rng = np.random.default_rng([train.seed, _STREAM, start, number])
            chosen = rng.permutation(examples.rows)[: int(part * len(examples.rows)) + len(tasks)]
            for index, pivoted in enumerate(tasks):
                # With fewer rows than tasks, some rows serve twice.
                rows = np.sort(chosen[index % len(chosen) :: len(tasks)])
                source, target = pivoted.translated
                sentences = self._text(examples.sides[pivoted.pivot].target, rows, source)
                path = self._folder / f"step-{start}.{number}.{source}-{target}.tsv"
                yield _Part(number, index, pivoted, rows, sentences, path)

    def _take_from_format_3(self, part: _Part, archive: Path) -> None:
        """That kept a round's text as ids: the rows, their ids end to end, and their lengths."""
        with reading(archive), np.load(archive) as stored:
            rows, ids, counts = (stored[f"{part.corpus}.{part.task}.{i}"] for i in range(3))
        language = part.pivoted.translated[1]
        made = Sentences(ids, counts, self._loaded.tokenizers[self._tokenizer(language)].spec)
        texts = dict(zip(rows, self._text(made, np.arange(len(rows)), language), strict=True))
        TranslationFile(part.path).add(part.sentences, [texts.get(row, "") for row in part.rows])

    def make(self, start: int, engine: Engine, *, anew: bool) -> None:
        """Translate what the round's files lack, with the present weights."""
        for part in self._parts(start):
            if anew:
                part.path.unlink(missing_ok=True)
            elif (archive := self._folder / f"{start}.npz").exists() and not part.path.exists():
                self._take_from_format_3(part, archive)
            source, target = part.pivoted.translated
            trained = " and ".join(map(label, part.pivoted.directions))
            TranslationFile(part.path).fill(
                part.sentences,
                partial(translate_as_trained, engine, source=source, target=target),
                f"{label((source, target))}, to train {trained} on",
            )
        self._remove_old_rounds(start)

    def _remove_old_rounds(self, start: int) -> None:
        paths = [*self._folder.glob("step-*.tsv"), *self._folder.glob("[0-9]*.npz")]
        steps = {path: int(path.name.removeprefix("step-").partition(".")[0]) for path in paths}
        old = sorted({step for step in steps.values() if step <= start})[:-_ROUNDS_KEPT]
        for path, step in steps.items():
            if step in old:
                path.unlink()

    def _with_translations(self, part: _Part) -> Examples:
        examples, language = self._examples[part.corpus], part.pivoted.translated[1]
        name, tokenizers = self._tokenizer(language), self._loaded.tokenizers
        prepare = tokenizers.pretokenizer(name, language).prepare
        text = map(prepare, TranslationFile(part.path).translations(part.sentences))
        chunks = list(tokenizers.graph(name).encode_corpus(text, language))
        ids, own_counts = (np.concatenate(arrays) for arrays in zip(*chunks, strict=True))
        counts = np.zeros_like(examples.sides[0].counts)
        counts[part.rows] = own_counts
        made = Sentences(ids, counts, tokenizers[name].spec)
        usable = (own_counts > 0) & (own_counts <= self._config.train.max_length)
        return Examples(part.pivoted.task, [*examples.sides, Text(made, made)], part.rows[usable])

    def batches(self, start: int) -> Batches:
        """Each corpus keeps its share of the steps, however many of its rows were translated."""
        made: list[list[Examples]] = [[] for _ in self._examples]
        for part in self._parts(start):
            if len((examples := self._with_translations(part)).rows):
                made[part.corpus].append(examples)
        every, shares, synthetic = [], [], self._config.objective.synthesis_share
        for real, own, share in zip(self._examples, made, self._shares, strict=True):
            every += [*own, real]
            shares += [share * synthetic / len(own) for _ in own]
            shares.append(share * (1 - synthetic if own else 1))
        return Batches(every, self._config, shares=shares, phase=start + 1)
