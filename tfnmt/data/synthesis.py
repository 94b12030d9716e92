"""Rounds of training on synthetic text: choosing its rows, making it, and keeping it."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.data.batches import Batches
from tfnmt.data.cache import Sentences
from tfnmt.data.examples import Examples
from tfnmt.data.synthetic_tasks import SYNTHETIC_SIDE, Pivoted, pivoted_tasks
from tfnmt.decoding.beam import beam_search
from tfnmt.decoding.constraints import Owed
from tfnmt.decoding.scorers import DecoderScorer
from tfnmt.languages import label
from tfnmt.runs.folder import SYNTHETIC
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import side_by_side
from tfnmt.storage import atomic_file
from tfnmt.tokenizers import EOS
from tfnmt.tokenizers.multilingual import force_target
from tfnmt.translation.graphs import length_caps

log = logging.getLogger(__name__)

_STREAM = 2  # keeps the choice of rows apart from the batches' random streams
_TOKENS_IN_A_BATCH = 4096
_SHARE = 0.8  # of a round's steps. The others go on denoising, which is otherwise forgotten.
_ROUNDS_KEPT = 2  # the newest checkpoint may still be in the round before
_LONGEST_LOOP = 4  # pieces

Greedy = Callable[[np.ndarray, np.ndarray], tf.Tensor]


def _greedy(loaded: LoadedRun, source: str, target: str) -> Greedy:
    """From ids [batch, time] and their lengths to ids that are padded with EOS."""
    config, system, vocabulary = (
        loaded.config,
        loaded.system,
        loaded.tokenizers.vocabulary(target),
    )
    encoder = system.module(config.model.module("encoder", source))
    decoder = system.module(config.model.module("decoder", target))
    bottleneck, longest = system.bottleneck, config.train.max_length

    def translate(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        language = tf.fill(tf.shape(lengths), vocabulary.index(target))
        if config.model.shared:
            both_ends = config.text.target_forcing == "both"
            tags = vocabulary.first_tag + language
            ids, lengths = force_target(ids, lengths, tags, both_ends=both_ends)
        states = encoder(ids, lengths).states
        if bottleneck:
            states = bottleneck.vectors(bottleneck.codes(states))
        # Every vocabulary of a system has the reserved symbols at the same ids.
        owed = [Owed(vocabulary.reserved, EOS, ids)] if config.text.spans else []
        allowed = vocabulary.allowed(language, own_symbols_only=True)
        found = beam_search(
            DecoderScorer(decoder, vocabulary.size, states, lengths),
            allowed=owed[0].allow(allowed) if owed else allowed,
            processors=owed,
            beam=tf.ones_like(lengths),
            caps=tf.minimum(length_caps(lengths, config.search), longest),
            length_penalty=1.0,
        )
        return found.ids[:, 0]

    specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
    traced = tf.function(translate, autograph=False).get_concrete_function(*specs)
    return lambda ids, lengths: traced(tf.constant(ids, tf.int32), tf.constant(lengths, tf.int32))


def loops(ids: np.ndarray) -> bool:
    """Whether a few pieces come three times in a row."""
    return any(
        bytes(2 * period) in (ids[period:] != ids[:-period]).tobytes()
        for period in range(1, _LONGEST_LOOP + 1)
    )


def _translate(greedy: Greedy, source: Sentences, rows: np.ndarray) -> list[np.ndarray]:
    """The rows that are kept, their translations' ids end to end, and the number in each.

    A decoder that is trained on its own loops makes more of them in each round, so they are left
    out, unless there is nothing else.
    """
    order = np.argsort(source.counts[rows], kind="stable")
    ends = np.cumsum(source.counts[rows[order]] + 1) // _TOKENS_IN_A_BATCH
    batches = np.split(order, np.flatnonzero(np.diff(ends)) + 1)

    def translate(places: np.ndarray) -> np.ndarray:
        lengths = source.counts[rows[places]] + 1
        return greedy(source.padded(rows[places], lengths.max()), lengths).numpy()

    outputs = side_by_side(translate, batches)
    sentences = [ids[ids != EOS] for output in outputs for ids in output]
    sentences = [sentences[place] for place in np.argsort(order)]
    kept = [place for place, ids in enumerate(sentences) if not loops(ids)] or range(len(rows))
    sentences = [sentences[place] for place in kept]
    return [rows[kept], np.concatenate(sentences), np.array(list(map(len, sentences)), np.int32)]


class Synthesis:
    """A round's text is kept in `synthetic/STEP.npz`, since its weights are soon gone."""

    def __init__(self, loaded: LoadedRun, examples: list[Examples]) -> None:
        self._loaded, self._config = loaded, loaded.config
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
            part = _SHARE * tokens * self._shares[number] / self._sizes[number]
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
            self._programs[way] = _greedy(self._loaded, *way)
        return _translate(self._programs[way], examples.sides[pivoted.pivot], rows)

    def _read(self, start: int) -> dict[str, np.ndarray]:
        with self._path(start).open("rb") as file, np.load(file) as archive:
            return dict(archive)

    def is_made(self, start: int) -> bool:
        try:
            return bool(self._read(start))
        except Exception as error:  # a changed byte in a header can raise nearly anything
            log.warning("Cannot read %s: %s. Making new text.", self._path(start), error)
            return False

    def batches(self, start: int, drawn: list[int]) -> Batches:
        """Each corpus keeps its share of the steps, however many of its rows were translated."""
        arrays, every, shares = self._read(start), [], []
        for number, (examples, tasks) in enumerate(self._parts):
            for index, pivoted in enumerate(tasks):
                rows, ids, own_counts = (arrays[f"{number}.{index}.{i}"] for i in range(3))
                counts = np.zeros_like(examples.sides[0].counts)
                counts[rows] = own_counts
                every.append(
                    Examples(pivoted.task, [*examples.sides, Sentences(ids, counts)], rows)
                )
                shares.append(self._shares[number] * _SHARE / len(tasks))
            every.append(examples)
            shares.append(self._shares[number] * (1 - _SHARE if tasks else 1))
        return Batches(every, self._config, drawn, shares=shares, phase=start + 1)
