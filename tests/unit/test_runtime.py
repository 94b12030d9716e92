import gc
import os
from types import SimpleNamespace

import pytest

from tests.helpers import python, small_config
from tfnmt import TfnmtError, runtime
from tfnmt.config.defaults import for_this_machine, precision_here
from tfnmt.files import sole_writer
from tfnmt.progress import Meter

THREADS = """
from tfnmt import runtime
runtime.start_for_search()
from tensorflow import config
ops = config.threading
print(runtime.chains())
print(ops.get_intra_op_parallelism_threads(), ops.get_inter_op_parallelism_threads())
print(config.experimental.tensor_float_32_execution_enabled())
"""


def test_a_search_shares_out_the_threads_that_it_is_given_and_stays_in_float32():
    done = python("-c", THREADS, env=os.environ | {"TFNMT_THREADS": "24"})
    assert done.stdout.split() == ["8", "3", "24", "False"], done.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux's affinity")
def test_only_the_cores_that_the_process_may_use_count():
    pinning = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    counting = "from tfnmt.runtime import cores; print(cores())"
    done = python("-c", f"{pinning}; {counting}", env=os.environ | {"TFNMT_THREADS": ""})
    assert done.stdout == "1\n", done.stderr


@pytest.mark.parametrize("value", ["0", "-2", "many", "1.5"])
def test_a_wrong_number_of_threads_is_refused(monkeypatch, value):
    monkeypatch.setenv("TFNMT_THREADS", value)
    with pytest.raises(TfnmtError, match="TFNMT_THREADS must be a whole number above 0"):
        runtime.cores()


def test_a_search_within_a_training_does_not_lower_the_memory_that_is_kept(monkeypatch):
    in_effect = {}
    libc = SimpleNamespace(mallopt=in_effect.__setitem__)
    monkeypatch.setattr(runtime, "ctypes", SimpleNamespace(CDLL=lambda _: libc))
    monkeypatch.setattr(runtime, "platform", SimpleNamespace(libc_ver=lambda: ("glibc", "")))
    monkeypatch.setattr(runtime, "_malloc_options", {})
    runtime.keep_freed_memory(to_train=True)
    of_training = dict(in_effect)
    runtime.keep_freed_memory()
    assert of_training.items() < in_effect.items()


@pytest.mark.parametrize(("visible", "warned"), [("0", True), ("-1", False)])
def test_a_driver_without_a_gpu_is_reported(tmp_path, monkeypatch, caplog, visible, warned):
    monkeypatch.setattr(runtime, "_NVIDIA_DRIVER", tmp_path)
    monkeypatch.setattr(runtime, "gpus", list)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    runtime.name_the_device()
    assert "Device: the CPU" in caplog.text
    assert ("TensorFlow finds no GPU" in caplog.text) == warned


@pytest.mark.parametrize(
    ("flags", "gpus", "settings", "chosen", "warned"),
    [
        ("avx2 avx512_bf16", [], {}, "bfloat16", False),
        ("amx_bf16 amx_tile", [], {}, "bfloat16", False),
        ("avx2", [], {}, "float32", False),
        ("avx512_bf16", ["a GPU"], {}, "float32", False),
        ("avx512_bf16", [], {"model.width": 192}, "float32", False),
        ("avx512_bf16", [], {"model.decoder": "gru"}, "float32", False),
        ("avx512_bf16", [], {"train.xla": True}, "float32", False),
        ("avx512_bf16", [], {"train.precision": "float32"}, "float32", False),
        ("avx2", ["a GPU"], {"train.precision": "bfloat16"}, "bfloat16", False),
        ("avx2", [], {"train.precision": "bfloat16"}, "bfloat16", True),
    ],
)
def test_bfloat16_is_chosen_for_a_wide_transformer_on_a_cpu_that_has_it_and_is_not_stored(
    tmp_path, monkeypatch, caplog, flags, gpus, settings, chosen, warned
):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    monkeypatch.setattr(runtime, "_CPU_FEATURES", tmp_path / "cpuinfo")
    monkeypatch.setattr(runtime, "gpus", lambda: gpus)
    config = for_this_machine(small_config({"model.width": 256, "train.xla": "auto"} | settings))
    assert precision_here(config) == chosen
    assert config.train.precision == settings.get("train.precision")
    assert ("Found no bfloat16" in caplog.text) == warned


def test_long_work_logs_what_is_left_now_and_then(monkeypatch, caplog):
    now = [0]
    monkeypatch.setattr("tfnmt.progress.time", SimpleNamespace(monotonic=lambda: now[0]))
    meter = Meter("Rows", 5000)
    for now[0] in (6, 12, 18, 24, 35):
        meter.advance(1000)
    assert caplog.messages == [
        "Rows: 2,000 of 5,000, 0:00:18 left",
        "Rows: 4,000 of 5,000, 0:00:06 left",
    ]


def test_the_next_writer_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    ours = ".0123456789ab.partial"
    others = [f"other-run/{ours}", "own/notes.partial"]
    for name in (ours, f"own/{ours}", f"own/en/{ours}", *others):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with sole_writer(tmp_path, "own", "absent"):
        assert sorted(tmp_path.rglob("*.partial")) == [tmp_path / name for name in others]


def test_a_lone_job_starts_no_process(monkeypatch):
    monkeypatch.setenv("TFNMT_THREADS", "2")
    assert list(runtime.in_processes(lambda _: os.getpid(), iter("a"), rows=10**6)) == [os.getpid()]
    assert os.getpid() not in runtime.in_processes(lambda _: os.getpid(), iter("ab"), rows=10**6)


@pytest.mark.parametrize(("before", "after"), [(700, 50_000), (0, 0), (10**6, 10**6)])
def test_cycles_are_never_collected_sooner_than_the_program_wants(before, after):
    own = gc.get_threshold()
    gc.set_threshold(before)
    runtime.collect_cycles_later()
    found = gc.get_threshold()[0]
    gc.set_threshold(*own)
    assert found == after
