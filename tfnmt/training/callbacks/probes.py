"""A quick look at the representation at each validation, for TensorBoard."""

from tfnmt.corpus import Corpus
from tfnmt.languages import label
from tfnmt.probes.quick import QUICK_SENTENCES, quick_probes
from tfnmt.probes.sample import Sample
from tfnmt.training.callbacks.callback import Callback, Scores, Training

_PIXELS = 8  # for each piece, in a picture of attention


class Probes(Callback):
    def __init__(self, training: Training, corpora: list[Corpus]) -> None:
        self._sample = Sample.draw(corpora, training.backend.loaded.system.spec, QUICK_SENTENCES)

    def on_validation(self, training: Training, scores: Scores) -> None:
        found, board = quick_probes(training.backend, self._sample), training.board
        training.log({f"probe/{name}": value for name, value in found.accuracies.items()})
        for direction, alignment in found.alignments.items():
            pixels = alignment.weights.repeat(_PIXELS, 0).repeat(_PIXELS, 1)
            lines = ["Rows are the output. Columns:", " ".join(alignment.source_pieces)]
            if pixels.size:
                board.image(training.step, f"attention/{label(direction)}", pixels, lines)
        if found.labels:
            board.embeddings(found.embeddings, found.labels)
