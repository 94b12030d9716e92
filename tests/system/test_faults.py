"""Whatever stops a real trainer, the same command ends with the weights of an unbroken run."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

import tfnmt
from tests.helpers import PHRASES, UNSEEN, contents, newest, write_config, write_corpus
from tests.system.processes import ended, finished, started, wait_until
from tfnmt.runs.checkpoints import Checkpoints

STEPS = 120


class Training:
    def __init__(self, config, folder, replicas=None):
        self.run, self.log = folder / "run", folder / "log"
        self.command = ["train", config, "--run", self.run]
        self.command += ["--set", f"train.replicas={replicas}"] * bool(replicas)
        self.checkpoints = Checkpoints(self.run / "checkpoints")

    @property
    def step(self):
        return max(self.checkpoints.steps(), default=0)

    def start(self, **options):
        return started(self.log, *self.command, **options)

    def goes_on(self, *processes):
        before = self.step
        wait_until(lambda: self.step > before + 3, *processes)

    def finish(self):
        status, log = finished(self.log, *self.command)
        assert status == 0, log
        return log

    def assert_equals(self, expected):
        np.testing.assert_equal(vars(newest(self.run)), vars(expected))
        assert expected.progress.step == STEPS
        assert not list(self.run.rglob("*.partial"))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    corpus = write_corpus(folder, "a", ["en", "de"], PHRASES[:300]) | {"directions": ["en-de"]}
    settings = {
        "data.train": [corpus],
        "objective.reconstruction": "none",
        "model.transformer.dropout": 0.1,
        "train.steps": STEPS,
        "train.buckets": 2,
        "train.checkpoint_every": 2,
    }
    valid = write_corpus(folder, "valid", ["en", "de"], UNSEEN[:3])
    return write_config(folder, settings | {"data.valid": [valid]})


@pytest.fixture(scope="module")
def unbroken(config, tmp_path_factory):
    runs = {}

    def train(replicas):
        if replicas not in runs:
            runs[replicas] = Training(config, tmp_path_factory.mktemp("unbroken"), replicas)
            runs[replicas].finish()
        return runs[replicas].run

    return train


@pytest.mark.parametrize("replicas", [1, 2])
def test_kills_at_random_moments(config, unbroken, tmp_path, replicas):
    training, rng = Training(config, tmp_path, replicas), random.Random(replicas)
    with training.start() as process:  # while it prepares the run
        wait_until((training.run / "vocabularies/de").exists, process)
        time.sleep(rng.uniform(0, 0.1))
    for _ in range(2):
        with training.start() as process:
            training.goes_on(process)
            time.sleep(rng.uniform(0, 0.1))
        assert training.step < STEPS
    training.finish()
    training.assert_equals(newest(unbroken(replicas)))


def test_signals_a_kill_in_a_save_a_full_disk_and_a_damaged_checkpoint(config, unbroken, tmp_path):
    training = Training(config, tmp_path, 1)
    for number, status in {signal.SIGTERM: -signal.SIGTERM, signal.SIGINT: 130}.items():
        with training.start() as process:
            training.goes_on(process)
            if number == signal.SIGTERM:
                with pytest.raises(tfnmt.TfnmtError, match="Another tfnmt process"):
                    tfnmt.train(config, training.run)
            process.send_signal(number)
            assert ended(process) == status
        assert f"Saved step {training.step}." in training.log.read_text()
        assert "Traceback" not in training.log.read_text()

    def caught_saving():
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        return any(training.checkpoints.folder.glob("*.partial")) or process.send_signal(
            signal.SIGCONT
        )

    with training.start() as process:
        training.goes_on(process)
        wait_until(caught_saving, process)

    last = training.checkpoints.path(training.step)
    whole = last.read_bytes()
    status, log = finished(training.log, *training.command, file_limit=len(whole) // 2)
    assert status == 2
    assert log.splitlines()[-1].startswith(f"Error: Could not write {training.checkpoints.folder}")
    assert training.checkpoints.path(training.step).read_bytes() == whole

    last.write_bytes(whole[:5000] + bytes(byte ^ 1 for byte in whole[5000:6000]) + whole[6000:])
    assert f"Warning: Cannot read {last}" in training.finish()
    training.assert_equals(newest(unbroken(1)))


def test_an_export_that_is_killed_or_fills_the_disk_leaves_the_one_before(unbroken, tmp_path):
    out, log = tmp_path / "export", tmp_path / "log"
    command = ["export", unbroken(1), "--out", out]
    tfnmt.export(unbroken(1), out)
    before = contents(out)
    with started(log, *command) as process:
        wait_until((out / ".staging/encoder-en/saved_model.pb").exists, process)
    assert before.items() < contents(out).items()
    status, message = finished(log, *command, file_limit=20_000)
    assert (status, contents(out)) == (2, before)
    assert message.splitlines()[-1].startswith("Error: Could not write")


def free_addresses(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def test_two_workers_one_killed_and_restarted_equal_two_replicas(config, unbroken, tmp_path):
    training, cluster = Training(config, tmp_path), {"worker": free_addresses(2)}
    logs = [tmp_path / f"worker-{index}" for index in (0, 1)]

    def worker(index):
        place = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        return started(logs[index], *training.command, TF_CONFIG=json.dumps(place))

    with worker(0) as first:
        with worker(1) as second:
            training.goes_on(first, second)
        assert training.step < STEPS
        with worker(1) as second:
            assert (ended(first), ended(second)) == (0, 0), [log.read_text() for log in logs]
    assert "Lost the connection to another worker" in logs[0].read_text()
    found, expected = newest(training.run), newest(unbroken(2))
    np.testing.assert_equal(vars(found), vars(expected))
    # One writer: an event file for each of the first worker's two starts, and none of the other's.
    events = [path.name.split(".")[-3] for path in training.run.glob("tensorboard/events.*")]
    assert events == [str(first.pid)] * 2


def test_ctrl_c_ends_a_search_that_would_never_finish(export, tmp_path):
    """Its search is replaced by a graph that loops for ever."""
    program = f"""
import pathlib, tensorflow as tf
from tfnmt.cli import main
from tfnmt.engines.saved_models import SavedModelEngine

def endless(*_):
    loop = tf.function(lambda: tf.while_loop(lambda x: x > 0, lambda x: [x], [1]), autograph=False)
    traced = loop.get_concrete_function()
    pathlib.Path({str(tmp_path / "began")!r}).touch()
    traced()

SavedModelEngine.search = endless
main()
"""
    arguments = ["translate", export, "--from", "en", "--to", "de"]
    command = [sys.executable, "-c", program, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        try:
            process.stdin.write("A man.\n")
            process.stdin.close()
            wait_until((tmp_path / "began").exists, process)
            process.send_signal(signal.SIGINT)
            assert ended(process) == 130
        finally:
            process.kill()
