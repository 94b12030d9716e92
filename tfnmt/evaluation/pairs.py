"""The sentence pairs on which each direction is judged."""

from tfnmt.corpus import Corpus
from tfnmt.languages import Direction
from tfnmt.runs.folder import Record

Pairs = list[tuple[str, str]]  # source, reference


def parallel_text(corpora: list[Corpus], record: Record) -> dict[Direction, Pairs]:
    """Every direction that the text covers and the model can run, without blank pairs.

    A language that is reconstructed is also paired with itself, on its first corpus.
    """
    text: dict[Direction, Pairs] = {}
    for corpus in corpora:
        own = [(code, code) for code in corpus.columns]
        for source, target in [
            *corpus.directions,
            *(d for d in own if d in record.trained and d not in text),
        ]:
            if source in record.encoders and target in record.decoders:
                pairs = zip(corpus.columns[source], corpus.columns[target], strict=True)
                text.setdefault((source, target), []).extend(filter(all, pairs))
    return {direction: text[direction] for direction in sorted(text) if text[direction]}
