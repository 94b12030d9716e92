"""Training beside OpenNMT-tf and Marian, which each try several learning rates."""

import sys
from collections.abc import Sequence

from benchmarks.markdown import print_heading, print_row
from benchmarks.task import SMALL, TINY, Task
from benchmarks.toolkits import CHECKPOINT_EVERY, Marian, OpenNmt, Tfnmt, Toolkit
from benchmarks.turns import Mark, ratio, take_turns
from tfnmt.formats.lines import read_lines

OPENNMT_RATES = (0.001, 0.002, 0.004, 0.008)
MARIAN_RATES = (0.001, 0.002, 0.004)
MARIAN_GRU_RATES = (0.004, 0.008, 0.016, 0.032)
OUR_ADAM_RATE = 0.003  # the default
STEPS = 300  # that BLEU is compared at
GOAL = 27
_FAR_BELOW = 3  # the goal. No checkpoint before such a one is scored.
OUR_STEPS, OPENNMT_STEPS = 700, 1000  # on the way to the goal
PASSES = 4


def _train(*toolkits: Toolkit) -> None:
    take_turns([toolkit.training for toolkit in toolkits], rounds=sys.maxsize)


def _print_speeds(title: str, groups: Sequence[Sequence[Toolkit]]) -> None:
    """A group is one toolkit at several rates, shown at its best. The first is the peer."""
    scores = {one: one.bleu(STEPS, "valid") for group in groups for one in group}
    columns = "Tokens/s", "Ratio", "Start-up", "Tokens a step", f"BLEU at step {STEPS}", "Rates"
    print_heading(title, *columns)
    best = [max(group, key=scores.__getitem__) for group in groups]
    for toolkit, group in zip(best, groups, strict=True):
        training = toolkit.training
        print_row(
            toolkit.name,
            f"{training.speed:,.0f}",
            "" if toolkit is best[0] else ratio(training, best[0].training),
            f"{training.start_up:.0f} s",
            f"{sum(mark.units for mark in training.marks) / training.marks[-1].step:,.0f}",
            f"{scores[toolkit]:.1f}",
            ", ".join(f"{one.rate}: {scores[one]:.1f}" for one in group) if group[1:] else "",
        )
    for toolkit, group in zip(best, groups, strict=True):
        if group[1:] and toolkit in (group[0], group[-1]):
            print(f"\n{toolkit.name} does best at an end of its rates. Widen them, to be fair.")


def _at_the_goal(toolkit: Toolkit) -> tuple[Mark, float]:
    """The first checkpoint there, or else the last, and its BLEU. Scoring is on no one's clock."""
    scored = []
    for mark in reversed(toolkit.training.marks):
        if mark.step % CHECKPOINT_EVERY == 0:
            scored.append((mark, toolkit.bleu(mark.step, "valid")))
            if scored[-1][1] < GOAL - _FAR_BELOW:
                break
    return next((one for one in reversed(scored) if one[1] >= GOAL), scored[0])


def _print_times_to_goal(peers: Sequence[Toolkit], ours: Toolkit) -> None:
    """A peer that falls short counts with its whole time, which favours it."""
    print_heading(f"To {GOAL} BLEU", "Step", "BLEU", "Wall time", "Sooner")
    found = {toolkit: _at_the_goal(toolkit) for toolkit in (*peers, ours)}
    soonest = min(found[peer][0].seconds for peer in peers)
    for toolkit, (mark, bleu) in found.items():
        sooner = f"{soonest / mark.seconds:.2f}×" if toolkit is ours else ""
        print_row(
            toolkit.name if toolkit is ours else f"{toolkit.name}, {toolkit.rate}",
            f"{mark.step:,}",
            f"{bleu:.1f}",
            f"{mark.seconds:.0f} s",
            sooner if bleu >= GOAL else "not reached",
        )


def _print_saved_models(opennmt: OpenNmt, ours: Tfnmt) -> None:
    print_heading("SavedModels", "Sentences/s", "Ratio", "Start-up", "BLEU")
    outputs = [toolkit.folder / "test.de" for toolkit in (opennmt, ours)]
    theirs, own = opennmt.saved_model(outputs[0]), ours.saved_models(outputs[1])
    take_turns([theirs, own], PASSES)
    for toolkit, contender, out in zip((opennmt, ours), (theirs, own), outputs, strict=True):
        bleu = toolkit.data.bleu(read_lines(out), "test", pieces=toolkit is opennmt)
        print_row(
            toolkit.name,
            f"{contender.speed:,.0f}",
            "" if contender is theirs else ratio(own, theirs),
            f"{contender.start_up:.0f} s",
            f"{bleu:.1f}",
        )


def compare_tiny() -> None:
    data = Task("tiny", TINY)
    opennmt = [OpenNmt(data, OPENNMT_STEPS, rate) for rate in OPENNMT_RATES]
    marian = [Marian(data, STEPS, rate) for rate in MARIAN_RATES]
    adam, ours = Tfnmt(data, STEPS, OUR_ADAM_RATE), Tfnmt(data, OUR_STEPS)
    _train(*opennmt, ours, adam, *marian)
    _print_speeds("`tiny`", [opennmt, marian, [adam], [ours]])
    _print_times_to_goal(opennmt, ours)
    _print_saved_models(max(opennmt, key=lambda one: one.bleu(one.steps, "valid")), ours)


def compare_gru() -> None:
    data = Task("gru", TINY)
    marian = [Marian(data, STEPS, rate, "gru") for rate in MARIAN_GRU_RATES]
    ours = Tfnmt(data, STEPS, architecture="gru")
    _train(*marian, ours)
    _print_speeds("GRU", [marian, [ours]])


def race_with_opennmt(data: Task, turns: int, *ours: Tfnmt) -> OpenNmt:
    """For speed alone, which does not depend on the rate."""
    opennmt = OpenNmt(data, OPENNMT_STEPS, OPENNMT_RATES[0])
    take_turns([one.training for one in (opennmt, *ours)], turns)
    return opennmt


def compare_small() -> None:
    data = Task("small", SMALL)
    ours = Tfnmt(data, OUR_STEPS, precision="float32"), Tfnmt(data, OUR_STEPS)
    opennmt = race_with_opennmt(data, 7, *ours)
    print_heading("`small`", "Tokens/s", "Ratio", "Start-up")
    for toolkit in (opennmt, *ours):
        training = toolkit.training
        compared = "" if toolkit is opennmt else ratio(training, opennmt.training)
        print_row(toolkit.name, f"{training.speed:,.0f}", compared, f"{training.start_up:.0f} s")
