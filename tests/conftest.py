import io
import logging
import os
import shutil
import signal
import sys
from functools import cache
from typing import NamedTuple

import pytest
from filelock import FileLock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


import tfnmt
from tests.helpers import UNSEEN, through_english, write_config, write_corpus
from tfnmt.cli import main
from tfnmt.runtime import start_for_search, start_tensorflow

# One layer of width 32 is too small to serve several languages.
_APART = {"train.tied": False, "train.learning_rate": 0.02, "train.steps": 300}
SYSTEMS = {
    "transformer": _APART | {"train.checkpoint_every": 100},
    # Without French, which is there to be added.
    "dvq": _APART
    | {
        "data.train": [{"files": {"en": "a.en", "de": "a.de"}}],
        "model.bottleneck": "dvq",
        "model.dvq.codes": 32,
    },
    "shared": {
        "model.architecture": "gru",
        "model.sharing": "shared",
        "text.kind": "moses",
        "text.target_forcing": "both",
        "text.language_coding": True,
        "objective.reconstruction": "none",
        "objective.distance": "none",
        "train.steps": 400,
    },
}


@cache
def _start_tensorflow():
    start_tensorflow()
    config = sys.modules["tensorflow"].config
    two = [config.LogicalDeviceConfiguration()] * 2  # for replicas, before the first op runs
    config.set_logical_device_configuration(config.list_physical_devices("CPU")[0], two)
    start_for_search()  # which names the device once, in whichever test would come first


def pytest_pycollect_makemodule(module_path):
    if module_path.parent.name != "text":  # whose tests need none
        _start_tensorflow()


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """The folder of a system in SYSTEMS, with `run/` and `export/`; made once for all workers."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent

    def build(name):
        folder = base / f"system-{name}"
        with FileLock(base / f"{name}.lock"):
            if not (folder / "export").exists():
                settings = through_english(folder) | SYSTEMS[name]
                settings["data.valid"] = [write_corpus(folder, "valid", ["en", "de"], UNSEEN)]
                tfnmt.train(write_config(folder, settings), folder / "run")
                # Exported from a copy that is then deleted, and moved: an export stands alone.
                tfnmt.export(shutil.copytree(folder / "run", folder / "copy"), folder / "elsewhere")
                shutil.rmtree(folder / "copy")
                (folder / "elsewhere").rename(folder / "export")
        return folder

    return build


@pytest.fixture(scope="session")
def run(built):
    return built("transformer") / "run"


@pytest.fixture(scope="session")
def export(built):
    return built("transformer") / "export"


@pytest.fixture(scope="session")
def converted(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    tfnmt.export(run, folder, format="ctranslate2", quantization="float32")
    return folder


@pytest.fixture(scope="session")
def model(run):
    return tfnmt.load(run)


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.INFO, "tfnmt")


@pytest.fixture(autouse=True)
def _ctrl_c_interrupts():
    """Also where the tests run as a background job, which ignores it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def page():
    """A tab of a real browser. `requested` lists all that it asks for."""
    if not (chromium := os.environ.get("TFNMT_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, or its path in TFNMT_CHROMIUM")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        tab, errors = browser.new_page(), []
        tab.requested = []
        tab.on("request", lambda request: tab.requested.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `tfnmt ARGUMENTS` in this process."""
    log = logging.getLogger("tfnmt")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def call(*arguments, stdin=b""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tfnmt", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return call
