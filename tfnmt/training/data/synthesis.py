"""Rounds of training on text that the system translates itself: making it, and keeping it."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.config import changed
from tfnmt.config.specs import TokenizerSpec
from tfnmt.decoding.limits import has_loop
from tfnmt.decoding.scorers import DecoderInput, opening_of
from tfnmt.decoding.search import length_caps, search
from tfnmt.engines.batching import Work, in_batches
from tfnmt.files import atomic_file
from tfnmt.languages import label
from tfnmt.runs.folder import SYNTHETIC
from tfnmt.runs.loaded import LoadedRun
from tfnmt.tokenizers.framing import Frames
from tfnmt.training.data.batches import Batches
from tfnmt.training.data.sentences import Sentences, Text
from tfnmt.training.data.synthetic_tasks import SYNTHETIC_SIDE, Pivoted, pivoted_tasks
from tfnmt.training.data.tasks import Examples

log = logging.getLogger(__name__)

_STREAM = 2  # keeps the choice of rows apart from the batches' random streams
_ROUNDS_KEPT = 2  # the newest checkpoint may still be in the round before
_BATCH_SIZE = 256

# From ids [batch, time] and their lengths to ids that are padded with the end symbol.
Greedy = Callable[[np.ndarray, np.ndarray], tf.Tensor]


def _owed(ids: tf.Tensor, read: list[int], written: list[int]) -> tf.Tensor | None:
    """The source's reserved symbols as the decoder's ids, and −1 for all else."""
    if not (read and written):
        return None
    return tf.reduce_max(tf.where(ids[:, :, None] == read, written, -1), 2)


def greedy_translator(loaded: LoadedRun, source: str, target: str) -> Greedy:
    system, longest = loaded.system, loaded.config.train.max_length
    encoder, decoder = system.spec.trainee("encoder", source), system.spec.decoders[target]
    assert encoder  # the source is a side of a task
    reader, writer = loaded.tokenizers.of(encoder), loaded.tokenizers.graph_of(decoder)
    settings = changed(loaded.config.search, target_symbols_only=True)
    frames, forced = (
        Frames.of([system.spec.modules[name].framing.ids(source, aim, own.spec.end)])
        for name, own, aim in (
            (encoder, reader, system.spec.aim(source, target)),
            (decoder, writer.vocabulary, target),
        )
    )

    def translate(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        first = tf.zeros_like(lengths)
        opening = opening_of(writer.spec.start, forced.rows(first).before)
        encoded = system.encode(encoder, ids, lengths, frames.rows(first))
        found, _ = search(
            [DecoderInput(system.module(decoder), encoded.states, encoded.lengths, opening)],
            writer,
            settings,
            language=tf.fill(tf.shape(lengths), writer.vocabulary.index(target)),
            beam=tf.ones_like(lengths),
            caps=tf.minimum(length_caps(encoded.lengths, settings), longest),
            owed=_owed(ids, reader.spec.reserved, writer.spec.reserved),
        )
        return found.ids[:, 0]

    specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
    traced = tf.function(translate, autograph=False).get_concrete_function(*specs)
    return lambda ids, lengths: traced(tf.constant(ids, tf.int32), tf.constant(lengths, tf.int32))


def translate_rows(
    greedy: Greedy, source: Sentences, rows: np.ndarray, end: int
) -> list[np.ndarray]:
    """The rows that are kept, their translations' ids end to end, and the number in each.

    A decoder that is trained on its own loops makes more of them in each round, so they are left
    out, unless there is nothing else. That is better than a sentence that was forced to end.
    """

    def translate(some: Sequence[int]) -> list[np.ndarray]:
        lengths = source.counts[some] + 1
        outputs = greedy(source.padded(np.array(some), lengths.max()), lengths).numpy()
        return [ids[ids != end] for ids in outputs]

    sentences = in_batches(
        Work(translate), rows.tolist(), source.counts[rows].tolist(), _BATCH_SIZE
    )
    kept = [i for i, ids in enumerate(sentences) if not has_loop(ids.tolist())] or range(len(rows))
    sentences = [sentences[place] for place in kept]
    return [rows[kept], np.concatenate(sentences), np.array(list(map(len, sentences)), np.int32)]


class Synthesis:
    """A round's text is kept in `synthetic/STEP.npz`, since its weights are soon gone."""

    def __init__(self, loaded: LoadedRun, examples: list[Examples]) -> None:
        self._loaded, self._config = loaded, loaded.config
        self._synthetic_share = loaded.config.objective.synthesis_share  # of a round's steps
        self._folder = loaded.run.path / SYNTHETIC
        self._parts = [(one, pivoted_tasks(one.task, loaded.run.record)) for one in examples]
        sizes = np.array([one.lengths.sum() for one in examples], float)
        weights = sizes ** (1 / self._config.data.temperature) * [one.weight for one in examples]
        self._shares, self._sizes = weights / weights.sum(), sizes
        self._programs: dict[tuple[str, str], Greedy] = {}

    def round_of(self, step: int) -> int | None:
        possible = any(pivoted for _, pivoted in self._parts)
        return self._config.objective.round_of(step) if possible else None

    def _path(self, start: int) -> Path:
        return self._folder / f"{start}.npz"

    def make(self, start: int) -> None:
        """Translate as many rows as the round can use, with the system's present weights."""
        train = self._config.train
        tokens = self._config.objective.synthesis_every * train.accumulate * train.batch_tokens
        arrays: dict[str, np.ndarray] = {}
        for number, (examples, tasks) in enumerate(self._parts):
            part = self._synthetic_share * tokens * self._shares[number] / self._sizes[number]
            rng = np.random.default_rng([train.seed, _STREAM, start, number])
            chosen = rng.permutation(examples.rows)[: int(part * len(examples.rows)) + len(tasks)]
            for index, pivoted in enumerate(tasks):
                # With fewer rows than tasks, some rows serve twice.
                rows = np.sort(chosen[index % len(chosen) :: len(tasks)])
                made = self._synthesize(examples, pivoted, rows)
                arrays |= {f"{number}.{index}.{i}": array for i, array in enumerate(made)}
        self._folder.mkdir(exist_ok=True)
        with atomic_file(self._path(start)) as file:
            np.savez(file, allow_pickle=False, **arrays)
        earlier = (path for path in self._folder.glob("*.npz") if path.stem.isdecimal())
        for step in sorted(int(p.stem) for p in earlier if int(p.stem) <= start)[:-_ROUNDS_KEPT]:
            self._path(step).unlink()

    def _synthesize(
        self, examples: Examples, pivoted: Pivoted, rows: np.ndarray
    ) -> list[np.ndarray]:
        languages = pivoted.task.languages
        way = languages[pivoted.pivot], languages[SYNTHETIC_SIDE]
        purposes = " and ".join(map(label, pivoted.directions))
        log.info("Translating %d sentences %s, to train %s on.", len(rows), label(way), purposes)
        if way not in self._programs:
            self._programs[way] = greedy_translator(self._loaded, *way)
        source, end = examples.sides[pivoted.pivot].source, self._written_by(way[1]).end
        return translate_rows(self._programs[way], source, rows, end)

    def _written_by(self, language: str) -> TokenizerSpec:
        system = self._loaded.system.spec
        return system.tokenizer_of(system.decoders[language])

    def _read(self, start: int) -> dict[str, np.ndarray]:
        with self._path(start).open("rb") as file, np.load(file) as archive:
            return dict(archive)

    def is_made(self, start: int) -> bool:
        try:
            return bool(self._read(start))
        except Exception as error:  # a changed byte in a header can raise nearly anything
            log.warning("Cannot read %s: %s. Making new text.", self._path(start), error)
            return False

    def batches(self, start: int) -> Batches:
        """Each corpus keeps its share of the steps, however many of its rows were translated."""
        arrays, every, shares = self._read(start), [], []
        for number, (examples, tasks) in enumerate(self._parts):
            for index, pivoted in enumerate(tasks):
                rows, ids, own_counts = (arrays[f"{number}.{index}.{i}"] for i in range(3))
                counts = np.zeros_like(examples.sides[0].counts)
                counts[rows] = own_counts
                third = pivoted.task.languages[SYNTHETIC_SIDE]
                made = Sentences(ids, counts, self._written_by(third))
                every.append(Examples(pivoted.task, [*examples.sides, Text(made, made)], rows))
                shares.append(self._shares[number] * self._synthetic_share / len(tasks))
            every.append(examples)
            shares.append(self._shares[number] * (1 - self._synthetic_share if tasks else 1))
        return Batches(every, self._config, shares=shares, phase=start + 1)
