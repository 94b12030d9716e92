"""A real trainer process, really stopped."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tfnmt
from tests.helpers import one_way, write_config
from tfnmt.runs.checkpoints import Checkpoints

pytestmark = pytest.mark.slow


def test_a_run_stopped_by_each_signal_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    settings = {"train.steps": 300, "train.checkpoint_every": 10, "model.transformer.dropout": 0.1}
    config = write_config(tmp_path, one_way(tmp_path) | settings)
    checkpoints = Checkpoints(tmp_path / "broken/checkpoints")
    program = [sys.executable, "-c", "from tfnmt.cli import train_main; train_main()"]
    statuses = {
        signal.SIGTERM: -signal.SIGTERM,
        signal.SIGINT: 130,
        signal.SIGKILL: -signal.SIGKILL,
    }
    for number, status in statuses.items():
        before = checkpoints.steps()
        command = [*program, config, "--run", tmp_path / "broken"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
            while checkpoints.steps() == before and trainer.poll() is None:
                time.sleep(0.01)
            trainer.send_signal(number)
            log = trainer.communicate()[1]
        assert trainer.returncode == status, log
        assert (f"Saved step {checkpoints.steps()[-1]}." in log) == (number != signal.SIGKILL)
        assert "Traceback" not in log
    for name in ("broken", "unbroken"):
        tfnmt.train(config, tmp_path / name)
    unbroken = Checkpoints(tmp_path / "unbroken/checkpoints").load(300)
    np.testing.assert_equal(checkpoints.load(300).weights, unbroken.weights)
