"""`tfnmt.run_demo`: train, evaluate, export, add a language, translate, and write a report."""

import logging
import shlex
import shutil
import sys
from os import PathLike
from pathlib import Path

from tfnmt.cli.phrasebook import Phrase, phrasebook
from tfnmt.errors import TfnmtError
from tfnmt.files import write_text
from tfnmt.runtime import lacking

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
ADDITION = """\
# Dutch, added to the demo's frozen system from English-Dutch text alone.
data:
  train:
    - files: {en: data/en-nl.en, nl: data/en-nl.nl}
  test:
    - files: {en: data/test.en, de: data/test.de, fr: data/test.fr, nl: data/test.nl}
train: {steps: 300, batch_tokens: 384, buckets: 1}
"""
# No combination of words is in two parts, so no German sentence meets its French even by index.
_PARTS = {"en-de": 4000, "en-fr": 4000, "valid": 100, "test": 200, "en-nl": 4000}


def write_corpus(folder: Path) -> dict[str, list[Phrase]]:
    folder.mkdir(parents=True, exist_ok=True)
    sentences, parts = phrasebook(), {}
    for name, size in _PARTS.items():
        parts[name], sentences = sentences[:size], sentences[size:]
        for language in name.split("-") if "-" in name else Phrase._fields:
            lines = (f"{getattr(phrase, language)}\n" for phrase in parts[name])
            write_text(folder / f"{name}.{language}", "".join(lines))
    return parts


def run_demo(run: str | PathLike[str] = "runs/demo") -> str:
    """Run the demo in the folder `run`, and return its text. A second call resumes the first."""
    run = Path(run)
    config, out = run / "demo.yaml", run / "export"
    if not config.exists():
        if run.exists() and (run.is_file() or any(run.iterdir())):
            raise TfnmtError(f"{run} is not empty. Choose a new folder for the demo.")
        run.mkdir(parents=True, exist_ok=True)
        write_text(config, CONFIG)
    log.info("1/7: Writing a phrasebook from model-written templates.")
    unseen = write_corpus(run / "data")["test"][:3]

    from tfnmt.evaluation.evaluate import evaluate
    from tfnmt.exporting.export import export
    from tfnmt.reporting.report import report
    from tfnmt.training.train import add_language, train
    from tfnmt.translation.loading import load

    log.info("2/7: Training on English–German and English–French.")
    train(config, run)
    log.info("3/7: Evaluating on combinations of words that were held out.")
    evaluation = evaluate(run)
    log.info("4/7: Exporting a SavedModel for each encoder and decoder.")
    export(run, out)
    log.info("5/7: Adding Dutch to the frozen system, and its two modules to the export.")
    if not (run / "nl.yaml").exists():
        write_text(run / "nl.yaml", ADDITION)
    add_language(run, run / "nl.yaml", run / "with-nl")
    export(run / "with-nl", out)
    log.info("6/7: Pairing the exported German encoder with the French and Dutch decoders.")
    lines, model, german = [str(evaluation)], load(out), [phrase.de for phrase in unseen]
    for target, title in (
        ("fr", "German to French, a pair that had no text of its own:"),
        ("nl", "German to Dutch, which was added afterwards from English–Dutch text:"),
    ):
        lines += ["", title]
        for sentence, output in zip(german, model.translate(german, "de", target), strict=True):
            lines += [f"  {sentence}", f"    -> {output}"]
    lines += ["", "The phrasebook is model-written and tiny: real text scores far lower.", ""]
    if advice := lacking("report"):
        lines += [f"There is no report. {advice}", ""]
    else:
        log.info("7/7: Probing how language-independent the representation is.")
        lines += [f"Open the report in a browser: {report(run).resolve().as_uri()}", ""]
    translate = _command("tfnmt", "translate", out, "--from", "de", "--to", "fr")
    commands = [
        f"echo {shlex.quote(unseen[0].de)} | {translate}",
        _command("tfnmt", "evaluate", run, "--json"),
        _command("tfnmt", "serve", out),
        _command("tensorboard", "--logdir", run),
        _command(
            "tfnmt", "train", config, "--run", f"{run}-gru", "--set", "model.architecture=gru"
        ),
    ]
    return "\n".join([*lines, "Try next:", *(f"  {command}" for command in commands)])


def _command(program: str, *arguments: str | Path) -> str:
    """A line to paste into a shell, which works even if the environment is not activated."""
    beside = Path(sys.executable).with_name(program)
    on_path = shutil.which(program) == str(beside) or not beside.exists()
    return shlex.join(map(str, [program if on_path else beside, *arguments]))
