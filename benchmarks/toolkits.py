"""How each toolkit is set to the task, trained, and made to translate."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import ctranslate2

import tfnmt
from benchmarks import task
from benchmarks.task import Task
from benchmarks.turns import Contender
from benchmarks.workers.reports import BATCH, BEAM
from tfnmt.formats.lines import read_lines
from tfnmt.runtime import cores

ENVIRONMENTS = Path("build/bench")  # made by `make bench`
CHECKPOINT_EVERY = 50
_KEEP_ALL = 1000
# Every TensorFlow process gets the kernels that tfnmt chooses for itself.
_TO_TRAIN, _TO_SEARCH = (["env", f"TF_ENABLE_ONEDNN_OPTS={value}"] for value in (1, 0))


def worker(module: str, *arguments: str | Path, environment: str = "") -> list[str | Path]:
    python = ENVIRONMENTS / environment / "bin/python" if environment else sys.executable
    return [python, "-m", f"benchmarks.workers.{module}", *arguments]


class Toolkit:
    """`training` has not started yet."""

    training: Contender

    def __init__(self, name: str, data: Task, steps: int, rate: float | None) -> None:
        self.name, self.data, self.steps, self.rate = name, data, steps, rate
        self.folder = data.folder / f"{name}-{rate}"
        self.folder.mkdir()

    def bleu(self, step: int, split: str) -> float:
        """Of the checkpoint at `step`, with beam search."""
        raise NotImplementedError

    def _config(self, config: dict[str, Any]) -> Path:
        (self.folder / "config.json").write_text(json.dumps(config, default=str))
        return self.folder / "config.json"

    def _serving(self, command: list[str | Path]) -> Contender:
        """A batch on each core, with one thread for each op, is the fastest for every model."""
        return Contender([*_TO_SEARCH, "TF_NUM_INTRAOP_THREADS=1", *command], self.folder / "log")

    def _run(self, command: list[str | Path]) -> None:
        with (self.folder / "log").open("a") as log:
            subprocess.run(command, stdout=log, stderr=log, check=True)


class Tfnmt(Toolkit):
    """With the defaults, or with Adam at `rate`."""

    def __init__(
        self,
        data: Task,
        steps: int,
        rate: float | None = None,
        architecture: str = "transformer",
        precision: str | None = None,
    ) -> None:
        name = ", ".join(filter(None, ["tfnmt", "Adam" if rate else "", precision]))
        super().__init__(name, data, steps, rate)
        size = data.size
        files = {code: (data.folder / f"train.{code}").resolve() for code in ("en", "de")}
        config = {
            "data": {"train": [{"files": files, "directions": ["en-de"]}]},
            "text": {"spans": False},
            "model": {
                "architecture": architecture,
                "size": size.name,
                "transformer": {"dropout": task.DROPOUT},
            },
            "objective": {
                "reconstruction": "none",
                "distance": "none",
                "label_smoothing": task.SMOOTHING,
            },
            "train": {
                "steps": steps,
                "batch_tokens": size.batch_tokens,
                "precision": precision,
                "schedule": "inverse_sqrt",
                "warmup_steps": task.WARMUP,
                "checkpoint_every": CHECKPOINT_EVERY,
                "keep_checkpoints": _KEEP_ALL,
            }
            | ({"optimizer": "adam", "learning_rate": rate} if rate else {}),
        }
        turn = str(size.steps_in_a_turn)
        command = worker("ours", "train", self._config(config), self.folder / "run", turn)
        self.training = Contender([*_TO_TRAIN, *command], self.folder / "log")

    def bleu(self, step: int, split: str) -> float:
        model = tfnmt.load(self.folder / "run", checkpoint=step)
        lines = read_lines(self.data.folder / f"{split}.en")
        return self.data.bleu(model.translate(lines, "en", "de", beam=BEAM), split, pieces=False)

    def saved_models(self, out: Path) -> Contender:
        export = self.folder / "export"
        tfnmt.export(self.folder / "run", export, beam=BEAM)
        source = self.data.folder / "test.en"
        return self._serving(worker("ours", "saved_models", export, source, out))


class OpenNmt(Toolkit):
    """`settings` go into its config's `train`."""

    def __init__(
        self, data: Task, steps: int, rate: float, dropout: float = task.DROPOUT, **settings: int
    ) -> None:
        super().__init__("OpenNMT-tf", data, steps, rate)
        size = data.size
        for code in (data.source, data.target):
            pieces = (data.folder / f"vocabulary.{code}").read_bytes()
            (self.folder / code).write_bytes(b"<blank>\n<s>\n</s>\n" + pieces)
        config = {
            "model_dir": self.folder / "run",
            "model": {
                "num_layers": size.layers,
                "num_units": size.width,
                "num_heads": size.heads,
                "ffn_inner_dim": size.feed_forward,
                "dropout": dropout,
                "attention_dropout": 0,
                "ffn_dropout": 0,
            },
            "data": {
                "train_features_file": data.folder / f"train.pieces.{data.source}",
                "train_labels_file": data.folder / f"train.pieces.{data.target}",
                "source_vocabulary": self.folder / data.source,
                "target_vocabulary": self.folder / data.target,
            },
            "params": {
                "optimizer": "Adam",
                "optimizer_params": {"beta_1": task.BETAS[0], "beta_2": task.BETAS[1]},
                "learning_rate": rate * (size.width * task.WARMUP) ** 0.5,
                "decay_params": {"model_dim": size.width, "warmup_steps": task.WARMUP},
                "label_smoothing": task.SMOOTHING,
                "beam_width": BEAM,
                "length_penalty": 1.0,
            },
            "train": {
                "max_step": steps,
                "batch_size": size.batch_tokens,
                "effective_batch_size": None,
                "save_summary_steps": size.steps_in_a_turn,
                "save_checkpoints_steps": CHECKPOINT_EVERY,
                "keep_checkpoint_max": _KEEP_ALL,
                "average_last_checkpoints": 0,
            }
            | settings,
        }
        self._settings = self._config(config)
        self.training = Contender(
            [*_TO_TRAIN, *self._worker("train", self._settings)], self.folder / "log"
        )

    @staticmethod
    def _worker(*arguments: str | Path) -> list[str | Path]:
        return worker("opennmt_tf", *arguments, environment="opennmt")

    def _exported(self, kind: str, step: int) -> Path:
        model = self.folder / f"{kind}-{step}"
        if not model.exists():
            self._run(self._worker("export", self._settings, str(step), kind, model))
        return model

    def bleu(self, step: int, split: str) -> float:
        return self._bleu_of(self._exported("ctranslate2", step), split)

    def bleu_of_average(self, count: int, split: str) -> float:
        """Of the last `count` checkpoints."""
        model = self.folder / f"average-{count}"
        if not model.exists():
            self._run(self._worker("export_average", self._settings, str(count), model))
        return self._bleu_of(model, split)

    def _bleu_of(self, export: Path, split: str) -> float:
        """Through CTranslate2, which is quicker."""
        model = ctranslate2.Translator(str(export), inter_threads=cores(), intra_threads=1)
        lines = read_lines(self.data.folder / f"{split}.pieces.{self.data.source}")
        found = model.translate_batch(
            [line.split(" ") for line in lines], max_batch_size=BATCH, beam_size=BEAM
        )
        return self.data.bleu([" ".join(one.hypotheses[0]) for one in found], split, pieces=True)

    def saved_model(self, out: Path) -> Contender:
        model, source = (
            self._exported("saved_model", self.steps),
            self.data.folder / "test.pieces.en",
        )
        return self._serving(self._worker("translate", model, source, out))


def _read_marian_report(line: str) -> tuple[int, int] | None:
    found = re.search(r"Up\. (\d+) .* Time ([\d.]+)s : ([\d.]+) words/s", line)
    return (int(found[1]), round(float(found[2]) * float(found[3]))) if found else None


class Marian(Toolkit):
    _PROGRAM = ENVIRONMENTS / "marian/bin/pymarian"

    def __init__(
        self, data: Task, steps: int, rate: float, architecture: str = "transformer"
    ) -> None:
        super().__init__("Marian", data, steps, rate)
        size = data.size
        models = {
            "transformer": f"""--type transformer --enc-depth {size.layers[0]}
                --dec-depth {size.layers[1]} --transformer-heads {size.heads}
                --transformer-dim-ffn {size.feed_forward} --transformer-ffn-activation relu
                --transformer-dropout {task.DROPOUT} --transformer-preprocess n
                --transformer-postprocess da --transformer-postprocess-top n""",
            "gru": f"--type s2s --dim-rnn {size.width} --layer-normalization",
        }
        vocabularies = [self.folder / f"{code}.txt" for code in ("en", "de")]
        for path in vocabularies:
            pieces = (data.folder / f"vocabulary.{path.stem}").read_bytes()
            path.write_bytes(b"</s>\n<unk>\n" + pieces)
        self._common: list[str | Path] = [
            "--vocabs",
            *vocabularies,
            f"--cpu-threads={cores()}",
        ]
        options = f"""{models[architecture]} --dim-emb {size.width} --tied-embeddings
            --mini-batch-words {size.batch_tokens} --maxi-batch 1000 --sync-sgd --max-length 100
            --cost-type ce-mean-words --label-smoothing {task.SMOOTHING} --clip-norm 0
            --learn-rate {rate} --lr-warmup {task.WARMUP}
            --lr-decay-inv-sqrt {task.WARMUP}
            --optimizer-params {task.BETAS[0]} {task.BETAS[1]} 1e-8 --seed 1 --after {steps}u
            --disp-freq {size.steps_in_a_turn} --workspace 512"""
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
