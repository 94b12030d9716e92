"""`make bench-europarl`: English and French from Europarl in two hours, beside OpenNMT-tf.

Usage: python -m benchmarks.europarl [ours] [en-fr] [fr-en] [--minutes N]. Prints Markdown.
We train both directions at once. OpenNMT-tf trains a model for each, in half the time.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import sacrebleu

import tfnmt
from benchmarks.markdown import print_heading, print_row
from benchmarks.task import FAST, WORK, Task, emptied
from benchmarks.texts import write_lines
from benchmarks.toolkits import OpenNmt
from benchmarks.workers.reports import BEAM
from tfnmt.config import read_settings, resolve
from tfnmt.corpus import Split
from tfnmt.corpus.splits import read_splits

CONFIG = "configs/europarl.yaml"
PARTS = "ours", "en-fr", "fr-en"
RATE = 0.002
_NO_LAST_STEP = 10**9
_CHECKPOINT_EVERY, _AVERAGED = 100, (1, 4, 8)


def _text(split: Split) -> dict[str, list[str]]:
    (corpus,) = read_splits(resolve(read_settings(CONFIG)).data, [split])[split]
    return {code: list(column) for code, column in corpus.columns.items()}


def _score_ours(run: Path) -> None:
    """Its translations are left beside the run, to be read."""
    model, text = tfnmt.load(run), _text("test")
    for source, target in (("en", "fr"), ("fr", "en")):
        outputs = model.translate(text[source], source, target, beam=BEAM)
        write_lines(run.with_suffix(f".{target}"), outputs)
        bleu = sacrebleu.corpus_bleu(outputs, [text[target]]).score
        print_row("tfnmt", f"{source}→{target}", "best", f"{bleu:.1f}")


def _ours(seconds: float) -> None:
    """Its time includes cleaning the text, learning the vocabularies, and validating."""
    run = emptied(WORK / "europarl")
    program = Path(sys.executable).with_name("tfnmt")
    with subprocess.Popen([program, "train", CONFIG, "--run", run]) as training:
        try:
            if training.wait(seconds):
                raise SystemExit("The training failed.")
        except subprocess.TimeoutExpired:
            training.terminate()  # on which it saves a checkpoint
    _score_ours(run)


def _opennmt(source: str, target: str, seconds: float) -> None:
    """It gets the text in pieces. It sees no sentence twice, so it has no dropout, like ours."""
    data = Task(f"europarl-{source}-{target}", FAST, _text, (source, target))
    peer = OpenNmt(
        data,
        _NO_LAST_STEP,
        RATE,
        dropout=0,
        save_checkpoints_steps=_CHECKPOINT_EVERY,
        keep_checkpoint_max=max(_AVERAGED),
    )
    training = peer.training
    try:
        while training.take_turn() and training.marks[-1].seconds < seconds:
            pass
    finally:
        training.stop()
    count = max(_AVERAGED, key=lambda count: peer.bleu_of_average(count, "valid"))
    chosen = f"the last {count}, by step {training.marks[-1].step:,}"
    print_row(peer.name, f"{source}→{target}", chosen, f"{peer.bleu_of_average(count, 'test'):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--minutes", type=float, default=120)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"The parts are {', '.join(PARTS)}, and not {', '.join(unknown)}.")
    seconds = 60 * arguments.minutes
    print_heading("", "Direction", "Checkpoint", "BLEU on newstest2014")
    for part in arguments.parts:
        if part == "ours":
            _ours(seconds)
        else:
            source, target = part.split("-")
            _opennmt(source, target, seconds / 2)


if __name__ == "__main__":
    main()
