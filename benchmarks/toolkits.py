"""How each toolkit is set to the task, trained, and made to translate."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import tfnmt
from benchmarks import task
from benchmarks.task import Task
from benchmarks.turns import Contender, take_turns
from benchmarks.workers.reports import BATCH, BEAM, STEPS_IN_A_TURN
from tfnmt.corpus.lines import read_lines

ENVIRONMENTS = Path("build/bench")  # made by `make bench`
CHECKPOINT_EVERY = 50
_KEEP_ALL = 1000
# Every TensorFlow process gets the kernels that tfnmt chooses for itself.
_TO_TRAIN, _TO_SEARCH = (["env", f"TF_ENABLE_ONEDNN_OPTS={value}"] for value in (1, 0))


def _worker(environment: str | None, module: str, *arguments: str | Path) -> list[str | Path]:
    python = ENVIRONMENTS / environment / "bin/python" if environment else sys.executable
    return [python, "-m", f"benchmarks.workers.{module}", *arguments]


class Toolkit:
    """`training` has not started yet."""

    training: Contender

    def __init__(self, name: str, data: Task, folder: str) -> None:
        self.name, self.data, self.folder = name, data, data.folder / folder
        self.folder.mkdir()

    def bleu(self, step: int, split: str) -> float:
        """Of the checkpoint at `step`, with beam search."""
        raise NotImplementedError

    def _config(self, config: dict[str, Any]) -> Path:
        (self.folder / "config.json").write_text(json.dumps(config, default=str))
        return self.folder / "config.json"

    def _translating(self, command: list[str | Path], calls: int) -> Contender:
        """Several `calls` at a time get one thread for each op, which is faster for every model."""
        threads = ["TF_NUM_INTRAOP_THREADS=1"] if calls > 1 else []
        last = [str(calls)] if calls else []
        return Contender([*_TO_SEARCH, *threads, *command, *last], self.folder / "log")

    def _run(self, command: list[str | Path]) -> None:
        with (self.folder / "log").open("a") as log:
            subprocess.run(command, stdout=log, stderr=log, check=True)


class Tfnmt(Toolkit):
    def __init__(
        self, name: str, data: Task, steps: int, architecture: str, optimizer: str
    ) -> None:
        super().__init__(name, data, f"tfnmt-{architecture}-{optimizer}")
        files = {code: (data.folder / f"train.{code}").resolve() for code in ("en", "de")}
        config = {
            "data": {"train": [{"files": files, "directions": ["en-de"]}]},
            "text": {"vocabulary_size": task.PIECES, "spans": False},
            "model": {
                "architecture": architecture,
                "transformer": {
                    "encoder_layers": task.LAYERS,
                    "decoder_layers": task.LAYERS,
                    "heads": task.HEADS,
                    "feed_forward": task.FEED_FORWARD,
                    "dropout": task.DROPOUT,
                },
                "gru": {"embedding": task.WIDTH, "state": task.WIDTH},
            },
            "objective": {
                "reconstruction": "none",
                "distance": "none",
                "label_smoothing": task.SMOOTHING,
            },
            "train": {
                "steps": steps,
                "batch_tokens": task.BATCH_TOKENS,
                "optimizer": optimizer,
                "schedule": "inverse_sqrt",
                "warmup_steps": task.WARMUP,
                "checkpoint_every": CHECKPOINT_EVERY,
                "keep_checkpoints": _KEEP_ALL,
            }
            | ({"learning_rate": task.ADAM_RATE} if optimizer == "adam" else {}),
        }
        command = _worker(None, "ours", "train", self._config(config), self.folder / "run")
        self.training = Contender([*_TO_TRAIN, *command], self.folder / "log")

    def bleu(self, step: int, split: str) -> float:
        model = tfnmt.load(self.folder / "run", checkpoint=step)
        lines = read_lines(self.data.folder / f"{split}.en")
        return self.data.bleu(model.translate(lines, "en", "de", beam=BEAM), split, pieces=False)

    def translating(self, way: str, out: Path, calls: int = 0) -> Contender:
        """`way` is a function of `workers.ours`. `calls` is for SavedModels."""
        export = self.folder / "export"
        if not export.exists():
            tfnmt.export(self.folder / "run", export, beam=BEAM)
        command = _worker(None, "ours", way, export, self.data.folder / "test.en", out)
        return self._translating(command, calls)


class OpenNmt(Toolkit):
    def __init__(self, data: Task, steps: int) -> None:
        super().__init__("OpenNMT-tf", data, "opennmt")
        for code in ("en", "de"):
            pieces = (data.folder / f"vocabulary.{code}").read_bytes()
            (self.folder / code).write_bytes(b"<blank>\n<s>\n</s>\n" + pieces)
        config = {
            "model_dir": self.folder / "run",
            "model": {
                "num_layers": task.LAYERS,
                "num_units": task.WIDTH,
                "num_heads": task.HEADS,
                "ffn_inner_dim": task.FEED_FORWARD,
                "dropout": task.DROPOUT,
                "attention_dropout": 0,
                "ffn_dropout": 0,
            },
            "data": {
                "train_features_file": data.folder / "train.pieces.en",
                "train_labels_file": data.folder / "train.pieces.de",
                "source_vocabulary": self.folder / "en",
                "target_vocabulary": self.folder / "de",
            },
            "params": {
                "optimizer": "Adam",
                "optimizer_params": {"beta_1": task.BETAS[0], "beta_2": task.BETAS[1]},
                "learning_rate": task.ADAM_RATE * (task.WIDTH * task.WARMUP) ** 0.5,
                "decay_params": {"model_dim": task.WIDTH, "warmup_steps": task.WARMUP},
                "label_smoothing": task.SMOOTHING,
                "beam_width": BEAM,
                "length_penalty": 1.0,
            },
            "train": {
                "max_step": steps,
                "batch_size": task.BATCH_TOKENS,
                "effective_batch_size": None,
                "save_summary_steps": STEPS_IN_A_TURN,
                "save_checkpoints_steps": CHECKPOINT_EVERY,
                "keep_checkpoint_max": _KEEP_ALL,
                "average_last_checkpoints": 0,
            },
        }
        self._settings, self._steps = self._config(config), steps
        command = _worker("opennmt", "opennmt_tf", "train", self._settings)
        self.training = Contender([*_TO_TRAIN, *command], self.folder / "log")

    def bleu(self, step: int, split: str) -> float:
        """Through CTranslate2, which is quicker."""
        out = self.folder / f"{split}-{step}.de"
        take_turns([self.translating("ctranslate2", out, step=step, split=split)], 1)
        return self.data.bleu(read_lines(out), split, pieces=True)

    def translating(
        self, kind: str, out: Path, calls: int = 0, step: int | None = None, split: str = "test"
    ) -> Contender:
        """`kind` is `saved_model` or `ctranslate2`."""
        number = str(step or self._steps)
        model = self.folder / f"{kind}-{number}"
        if not model.exists():
            self._run(
                _worker("opennmt", "opennmt_tf", "export", self._settings, number, kind, model)
            )
        worker = (
            _worker("ctranslate2", "ctranslate")
            if kind == "ctranslate2"
            else _worker("opennmt", "opennmt_tf", "translate")
        )
        source = self.data.folder / f"{split}.pieces.en"
        return self._translating([*worker, model, source, out], calls)


def _read_marian_report(line: str) -> tuple[int, int] | None:
    found = re.search(r"Up\. (\d+) .* Time ([\d.]+)s : ([\d.]+) words/s", line)
    return (int(found[1]), round(float(found[2]) * float(found[3]))) if found else None


class Marian(Toolkit):
    _MODELS = {  # noqa: RUF012
        "transformer": f"""--type transformer --enc-depth {task.LAYERS} --dec-depth {task.LAYERS}
            --transformer-heads {task.HEADS} --transformer-dim-ffn {task.FEED_FORWARD}
            --transformer-ffn-activation relu --transformer-dropout {task.DROPOUT}
            --transformer-preprocess n --transformer-postprocess da
            --transformer-postprocess-top n""",
        "gru": f"--type s2s --dim-rnn {task.WIDTH} --layer-normalization",
    }
    _PROGRAM = ENVIRONMENTS / "marian/bin/pymarian"

    def __init__(self, data: Task, steps: int, architecture: str) -> None:
        super().__init__("Marian", data, f"marian-{architecture}")
        vocabularies = [self.folder / f"{code}.txt" for code in ("en", "de")]
        for path in vocabularies:
            pieces = (data.folder / f"vocabulary.{path.stem}").read_bytes()
            path.write_bytes(b"</s>\n<unk>\n" + pieces)
        self._common: list[str | Path] = [
            "--vocabs",
            *vocabularies,
            f"--cpu-threads={len(os.sched_getaffinity(0))}",
        ]
        options = f"""{self._MODELS[architecture]} --dim-emb {task.WIDTH} --tied-embeddings
            --mini-batch-words {task.BATCH_TOKENS} --maxi-batch 1000 --sync-sgd --max-length 100
            --cost-type ce-mean-words --label-smoothing {task.SMOOTHING} --clip-norm 0
            --learn-rate {task.ADAM_RATE} --lr-warmup {task.WARMUP}
            --lr-decay-inv-sqrt {task.WARMUP}
            --optimizer-params {task.BETAS[0]} {task.BETAS[1]} 1e-8 --seed 1 --after {steps}u
            --disp-freq {STEPS_IN_A_TURN} --workspace 512"""
        text = [data.folder / f"train.pieces.{code}" for code in ("en", "de")]
        files: list[str | Path] = ["--model", self.folder / "model.npz", "--train-sets", *text]
        self.training = Contender(
            [self._PROGRAM, "train", *shlex.split(options), *files, *self._common],
            self.folder / "log",
            _read_marian_report,
        )

    def bleu(self, step: int, split: str) -> float:
        """It keeps its last step alone."""
        out = self.folder / f"{split}.de"
        options = f"""--beam-size {BEAM} --normalize 1 --max-length-factor 2 --mini-batch {BATCH}
            --maxi-batch 100 --maxi-batch-sort src --quiet-translation"""
        source = self.data.folder / f"{split}.pieces.en"
        files: list[str | Path] = ["-m", self.folder / "model.npz", "-i", source, "-o", out]
        self._run([self._PROGRAM, "decode", *shlex.split(options), *files, *self._common])
        return self.data.bleu(read_lines(out), split, pieces=True)
