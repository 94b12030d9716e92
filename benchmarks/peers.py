"""`make bench`: tfnmt beside OpenNMT-tf, Marian and CTranslate2. Prints Markdown tables."""

import logging
import shutil
import statistics
import sys
from bisect import bisect_left
from functools import cache

from benchmarks.markdown import print_heading, print_row
from benchmarks.task import Task
from benchmarks.toolkits import CHECKPOINT_EVERY, ENVIRONMENTS, Marian, OpenNmt, Tfnmt, Toolkit
from benchmarks.turns import Contender, ratio, take_turns
from tfnmt.corpus.lines import read_lines

STEPS = 300  # that speeds and BLEU are compared at
MUON_STEPS, OPENNMT_STEPS = 600, 1200  # these two go on, to the goal and beyond it
GOAL = 27
PASSES = 5


def _speed(contender: Contender) -> tuple[str, str]:
    return f"{statistics.median(contender.speeds):,.0f}", f"{contender.start_up:.0f} s"


def compare_training(title: str, peer: Toolkit, others: list[Toolkit]) -> None:
    print(f"Training: {title}", file=sys.stderr)
    take_turns([toolkit.training for toolkit in (peer, *others)], rounds=sys.maxsize)
    print("Scoring", file=sys.stderr)
    print_heading(title, "Tokens/s", "Start-up", "Tokens a step", f"BLEU at step {STEPS}", "Ratio")
    for toolkit in (peer, *others):
        marks = toolkit.training.marks
        print_row(
            toolkit.name,
            *_speed(toolkit.training),
            f"{sum(mark.units for mark in marks) / marks[-1].step:,.0f}",
            f"{toolkit.bleu(STEPS, 'valid'):.1f}",
            "" if toolkit is peer else ratio(toolkit.training, peer.training),
        )


def compare_time_to_goal(*toolkits: Toolkit) -> None:
    """Finds the checkpoint by bisection, after training, so that scoring is on no one's clock."""
    print_heading(f"To {GOAL} BLEU", "Step", "BLEU", "Wall time", "Sooner")
    times = []
    for toolkit in toolkits:
        marks = [mark for mark in toolkit.training.marks if mark.step % CHECKPOINT_EVERY == 0]
        bleu = cache(lambda mark, toolkit=toolkit: toolkit.bleu(mark.step, "valid"))
        mark = marks[min(bisect_left(marks, GOAL, key=bleu), len(marks) - 1)]
        times.append(mark.seconds)
        sooner = f"{times[0] / mark.seconds:.2f}×" if times[1:] else ""
        print_row(
            toolkit.name,
            f"{mark.step:,}",
            f"{bleu(mark):.1f}",
            f"{mark.seconds:.0f} s",
            sooner if bleu(mark) >= GOAL else "not reached",
        )


def compare_translation(ours: Tfnmt, opennmt: OpenNmt) -> None:
    print_heading("Translating test2016", "Sentences/s", "Start-up", "BLEU", "Ratio")
    saved_models = "saved_model", "OpenNMT-tf's SavedModel", "saved_models", "tfnmt's SavedModels"
    for kind, peer_name, way, our_name, calls in (
        (*saved_models, 1),
        (*saved_models, 2),
        ("ctranslate2", "CTranslate2", "translator", "`tfnmt.load(...).translate`", 0),
    ):
        outputs = [ours.data.folder / f"{name}.de" for name in (kind, way)]
        theirs = opennmt.translating(kind, outputs[0], calls)
        own = ours.translating(way, outputs[1], calls)
        take_turns([theirs, own], PASSES)
        how = f", {calls} at a time" if calls else ""
        names = [peer_name + how, our_name + how]
        for name, contender, out in zip(names, (theirs, own), outputs, strict=True):
            bleu = ours.data.bleu(read_lines(out), "test", pieces=contender is theirs)
            print_row(
                name, *_speed(contender), f"{bleu:.1f}", ratio(own, theirs) * (contender is own)
            )


def main() -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)  # half-trained decoders overrun
    folder = ENVIRONMENTS / "work"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    data = Task(folder)
    opennmt = OpenNmt(data, OPENNMT_STEPS)
    adam = Tfnmt("tfnmt, Adam", data, STEPS, "transformer", "adam")
    muon = Tfnmt("tfnmt, Muon", data, MUON_STEPS, "transformer", "muon")
    compare_training("Transformer", opennmt, [Marian(data, STEPS, "transformer"), adam, muon])
    compare_time_to_goal(opennmt, muon)
    compare_translation(muon, opennmt)
    gru = Tfnmt("tfnmt, Adam", data, STEPS, "gru", "adam")
    compare_training("GRU", Marian(data, STEPS, "gru"), [gru])


if __name__ == "__main__":
    main()
