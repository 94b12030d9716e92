"""`make mullov`: the probes of Mullov 2017 on IWSLT17's dev2010, for two students of t5-small.

Usage: python -m experiments.mullov [SYSTEM...]. Prints the tables of `tfnmt probe`. If it is
stopped, the same command goes on from where it was.
"""

import shutil
import sys
from pathlib import Path

from experiments.trainings import Settings, set_options, tfnmt
from tfnmt.engines.opening import open_run
from tfnmt.probes.probe import probe_run
from tfnmt.runs.folder import SYNTHETIC, claim
from tfnmt.runtime import cores

FOLDER = Path("build/mullov").resolve()
TEACHER = "hf://google-t5/t5-small"
SYSTEMS: dict[str, tuple[str, Settings]] = {
    "student": ("configs/ted-student.yaml", {}),
    "gru": ("configs/ted-gru.yaml", {}),
    # A control: with language coding, even random embeddings tell the languages apart.
    "gru-untrained": ("configs/ted-gru.yaml", {"train.steps": 1, "data.valid": []}),
}
THESIS = "configs/mullov2017/state-512.yaml"  # which validates on dev2010


def train(name: str) -> None:
    """The teacher translates only for the first system. The others get a copy of that text."""
    run = FOLDER / name
    if not run.exists() and (translated := next(FOLDER.glob(f"*/{SYNTHETIC}"), None)):
        claim(run)
        shutil.copytree(translated, run / SYNTHETIC)
    print(f"{name}: see {run}.log.", file=sys.stderr)
    config, settings = SYSTEMS[name]
    options = "--teacher", TEACHER, *set_options(settings)
    tfnmt(run, "train", config, "--run", run, *options, threads=cores())


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SYSTEMS):
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. The systems: {', '.join(SYSTEMS)}.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in names:
        train(name)
        probing = probe_run(open_run(FOLDER / name, "last"), "valid", THESIS, reuse=True)
        print(f"{name}: {probing}\n")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SYSTEMS))
