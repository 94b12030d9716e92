"""`make bench-published`: t5-small beside transformers and CTranslate2, and NLLB-600M's size.

Usage: python -m benchmarks.published [speed] [tuning] [size].
It prints Markdown, and reads data/flores200 and data/office.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tfnmt
from benchmarks.markdown import print_heading, print_row
from benchmarks.texts import write_lines
from benchmarks.turns import Contender, ratio, take_turns
from tfnmt.formats.lines import read_lines

MODEL = "google-t5/t5-small"
LINES, ROUNDS = 32, 4
WORKER = [sys.executable, "-m", "benchmarks.workers.published"]


def speed(folder: Path) -> None:
    write_lines(source := folder / "source", read_lines(Path("data/flores200/dev.en.gz"))[:LINES])
    tfnmt.import_hf(MODEL, folder / "run")
    converter = Path(sys.executable).with_name("ct2-transformers-converter")
    options = "--model", MODEL, "--quantization", "int8", "--output_dir", folder / "theirs"
    subprocess.run([converter, *options], check=True, capture_output=True)
    jobs = {
        "transformers": ("transformers", MODEL),
        "Ours, TensorFlow": ("ours", folder / "run"),
        "CTranslate2, int8": ("ctranslate2", folder / "theirs"),
        "Ours, int8": ("ours", f"hf://{MODEL}"),
        "Ours, int8, raw": ("raw", f"hf://{MODEL}"),
    }
    contenders = {
        name: Contender([*WORKER, kind, str(model), source], folder / "log")
        for name, (kind, model) in jobs.items()
    }
    take_turns(list(contenders.values()), ROUNDS)
    peers = {
        "Ours, TensorFlow": "transformers",
        "Ours, int8": "CTranslate2, int8",
        "Ours, int8, raw": "Ours, int8",
    }
    print_heading("", "Lines a second", "Ratio", "To")
    for name, one in contenders.items():
        peer = peers.get(name, "")
        print_row(name, f"{one.speed:.1f}", peer and ratio(one, contenders[peer]), peer)


def tuning(folder: Path) -> None:
    files = {
        code: str(Path(f"data/office/plain/train.{code}.gz").resolve()) for code in ("en", "de")
    }
    (folder / "config.yaml").write_text(
        json.dumps({"data": {"train": [{"files": files}]}}), "utf-8"
    )
    worker = sys.executable, "-m", "benchmarks.workers.tuning"
    ours, theirs = (
        Contender([*worker, kind, MODEL, folder], folder / "log")
        for kind in ("ours", "transformers")
    )
    take_turns([ours, theirs], ROUNDS)
    print_heading("Fine-tuning", "Target tokens a second", "Ratio")
    print_row("transformers", f"{theirs.speed:.0f}", "")
    print_row("Ours", f"{ours.speed:.0f}", ratio(ours, theirs))


def _measured(*command: object) -> tuple[float, float]:
    """Seconds, and the most GB in memory."""
    start = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def size(folder: Path) -> None:
    """With random weights."""
    subprocess.run([*WORKER, "nllb", folder / "hub", ""], check=True)
    program, run = Path(sys.executable).with_name("tfnmt"), folder / "nllb"
    opening = (
        f"import tfnmt; m = tfnmt.load({json.dumps(str(run))}); m.encoder('en'); m.decoder('de')"
    )
    steps = {
        "Importing": (program, "import-hf", folder / "hub", "--run", run),
        "Opening": (sys.executable, "-c", opening),
        "Opening, and translating a sentence": (
            sys.executable,
            "-c",
            f"{opening}; m.translate(['A dog.'], 'en', 'de', raw=True)",
        ),
        "Exporting SavedModels": (program, "export", run, "--out", folder / "out"),
        "Exporting in int8": (
            program,
            "export",
            run,
            "--out",
            folder / "out",
            "--format",
            "ctranslate2",
            "--quantization",
            "int8",
        ),
    }
    weights = sum(path.stat().st_size for path in (folder / "hub").glob("*.safetensors")) / 1e9
    print_heading(f"{weights:.2f} GB of weights", "Seconds", "GB")
    for name, command in steps.items():
        seconds, memory = _measured(*command)
        print_row(name, f"{seconds:.0f}", f"{memory:.1f}")
        shutil.rmtree(folder / "out", ignore_errors=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "tuning", "size"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"speed": speed, "tuning": tuning, "size": size}[part](Path(temporary))
