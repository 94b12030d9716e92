"""`tfnmt.run_demo`: write a corpus, train, evaluate, export, and translate an untrained pair."""

import logging
import shlex
import shutil
import sys
from os import PathLike
from pathlib import Path

from tfnmt.demo.phrasebook import LANGUAGES, Phrase, phrasebook
from tfnmt.errors import TfnmtError
from tfnmt.storage import write_text

log = logging.getLogger(__name__)

CONFIG = """\
# The demo: English-German and English-French are trained, so German-French is zero-shot.
# The phrasebook is generated from model-written templates.
data:
  train:
    - files: {en: data/en-de.en, de: data/en-de.de}
    - files: {en: data/en-fr.en, fr: data/en-fr.fr}
  valid:
    - files: {en: data/valid.en, de: data/valid.de, fr: data/valid.fr}
  test:
    - files: {en: data/test.en, de: data/test.de, fr: data/test.fr}
text: {vocabulary_size: 500}
model:
  width: 64
  transformer: {encoder_layers: 2, decoder_layers: 1, feed_forward: 128}
train: {steps: 500, batch_tokens: 384, buckets: 1, validate_every: 250}
"""
# No combination of words is in two parts, so no German sentence meets its French even by index.
_PARTS = {"en-de": 4000, "en-fr": 4000, "valid": 100, "test": 200}


def write_corpus(folder: Path) -> dict[str, list[Phrase]]:
    folder.mkdir(parents=True, exist_ok=True)
    sentences, parts = phrasebook(), {}
    for name, size in _PARTS.items():
        parts[name], sentences = sentences[:size], sentences[size:]
        for language in name.split("-") if "-" in name else LANGUAGES:
            lines = (f"{getattr(phrase, language)}\n" for phrase in parts[name])
            write_text(folder / f"{name}.{language}", "".join(lines))
    return parts


def run_demo(run: str | PathLike[str] = "runs/demo") -> str:
    """Run the demo in the folder `run`, and return its report. A second call resumes the first."""
    run = Path(run)
    config, out = run / "demo.yaml", run / "export"
    if not config.exists():
        if run.exists() and (run.is_file() or any(run.iterdir())):
            raise TfnmtError(f"{run} is not empty. Choose a new folder for the demo.")
        run.mkdir(parents=True, exist_ok=True)
        write_text(config, CONFIG)
    log.info("1/5: Writing a phrasebook from model-written templates.")
    unseen = write_corpus(run / "data")["test"][:3]

    from tfnmt.evaluation.matrix import evaluate
    from tfnmt.exporting.folder import export
    from tfnmt.training.command import train
    from tfnmt.translation.loading import load

    log.info("2/5: Training on English–German and English–French.")
    train(config, run)
    log.info("3/5: Evaluating on combinations of words that were held out.")
    evaluation = evaluate(run)
    log.info("4/5: Exporting a SavedModel for each encoder and decoder.")
    export(run, out)
    log.info("5/5: Pairing the exported German encoder with the French decoder.")
    french = load(out).translate([phrase.de for phrase in unseen], source="de", target="fr")

    lines = [str(evaluation), "", "German to French, a pair that was never trained:"]
    for phrase, output in zip(unseen, french, strict=True):
        lines += [f"  {phrase.de}", f"    -> {output}"]
    lines += ["", "The phrasebook is model-written and tiny: real text scores far lower.", ""]
    translate = _command("tfnmt", "translate", out, "--from", "de", "--to", "fr")
    commands = [
        f"echo {shlex.quote(unseen[0].de)} | {translate}",
        _command("tfnmt", "evaluate", run, "--json"),
        _command("tensorboard", "--logdir", run),
        _command("tfnmt-train", config, "--run", f"{run}-gru", "--set", "model.architecture=gru"),
    ]
    return "\n".join([*lines, "Try next:", *(f"  {command}" for command in commands)])


def _command(program: str, *arguments: str | Path) -> str:
    """A line to paste into a shell, which works even if the environment is not activated."""
    beside = Path(sys.executable).with_name(program)
    on_path = shutil.which(program) == str(beside) or not beside.exists()
    return shlex.join(map(str, [program if on_path else beside, *arguments]))
