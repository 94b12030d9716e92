"""t5-small beside transformers and CTranslate2, and a model of NLLB-600M's size.

`make bench` compares translation. For the rest: python -m benchmarks.published [tuning] [size].
It prints Markdown, and reads data/flores200 and data/office.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tfnmt
from benchmarks.markdown import print_heading, print_row
from benchmarks.task import WORK, emptied
from benchmarks.texts import write_lines
from benchmarks.turns import Contender, ratio, take_turns
from tfnmt.formats.lines import read_lines

MODEL = "google-t5/t5-small"
LINES, ROUNDS = 128, 4
WORKER = [sys.executable, "-m", "benchmarks.workers.published"]


def _converted_by_ctranslate2(folder: Path, quantization: str) -> Path:
    converter = Path(sys.executable).with_name("ct2-transformers-converter")
    options = (
        "--model",
        MODEL,
        "--quantization",
        quantization,
        "--output_dir",
        folder / quantization,
    )
    subprocess.run([converter, *options], check=True, capture_output=True)
    return folder / quantization


def compare_t5() -> None:
    folder, model = emptied(WORK / "t5"), f"hf://{MODEL}"
    write_lines(source := folder / "source", read_lines(Path("data/flores200/dev.en.gz"))[:LINES])
    tfnmt.export(model, folder / "saved")
    tfnmt.export(model, folder / "short", format="ctranslate2", shortlist=True)
    float32, int8 = "CTranslate2 alone, float32", "CTranslate2 alone, int8"
    jobs: dict[str, tuple[str, str | Path, list[str]]] = {  # with the peers
        "transformers": ("transformers", MODEL, []),
        float32: ("ctranslate2", _converted_by_ctranslate2(folder, "float32"), []),
        int8: ("ctranslate2", _converted_by_ctranslate2(folder, "int8"), []),
        "tfnmt, TensorFlow": ("ours", folder / "saved", [float32]),
        "tfnmt, CTranslate2, int8": ("ours", model, [int8]),
        "tfnmt, defaults": ("defaults", model, [int8, "transformers"]),
        "tfnmt, defaults and a shortlist": ("defaults", folder / "short", [int8]),
    }
    contenders = {
        name: Contender([*WORKER, kind, str(path), source], folder / "log")
        for name, (kind, path, _) in jobs.items()
    }
    take_turns(list(contenders.values()), ROUNDS)
    print_heading("t5-small", "Lines a second", "Ratio")
    for name, one in contenders.items():
        compared = (f"{ratio(one, contenders[peer])} of {peer}" for peer in jobs[name][2])
        print_row(name, f"{one.speed:.1f}", "; ".join(compared))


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


def _translating(model: Path, sentences: int) -> tuple[str, ...]:
    opened = f"tfnmt.load({json.dumps(str(model))})"
    call = f"translate(['A dog.'] * {sentences}, 'en', 'de', raw=True)"
    return sys.executable, "-c", f"import tfnmt; {opened}.{call}"


def size(folder: Path) -> None:
    """With random weights, so each search goes on to its length limit."""
    subprocess.run([*WORKER, "nllb", folder / "hub", ""], check=True)
    program = Path(sys.executable).with_name("tfnmt")
    run, saved, int8 = (folder / name for name in ("nllb", "saved", "int8"))
    steps = {
        "Importing": (program, "import-hf", folder / "hub", "--run", run),
        "Exporting SavedModels": (program, "export", run, "--out", saved),
        "Exporting in int8": (program, "export", run, "--out", int8, "--format=ctranslate2"),
    }
    models = {"The run": run, "The SavedModels": saved, "The int8 export": int8}
    for name, model in models.items():
        steps[f"{name}: one sentence"] = _translating(model, 1)
        steps[f"{name}: 64 sentences"] = _translating(model, 64)
    weights = sum(path.stat().st_size for path in (folder / "hub").glob("*.safetensors")) / 1e9
    print_heading(f"{weights:.2f} GB of weights", "Seconds", "GB")
    for name, command in steps.items():
        seconds, memory = _measured(*command)
        print_row(name, f"{seconds:.0f}", f"{memory:.1f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["tuning", "size"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"tuning": tuning, "size": size}[part](Path(temporary))
