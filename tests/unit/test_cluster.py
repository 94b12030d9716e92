import json

import pytest

from tfnmt import TfnmtError
from tfnmt.training.step.cluster import Cluster, read_cluster

THREE = {"worker": ["b:1", "c:1"], "chief": ["a:1"]}


@pytest.fixture
def read(monkeypatch):
    def read(config):
        monkeypatch.setenv("TF_CONFIG", config if isinstance(config, str) else json.dumps(config))
        return read_cluster()

    return read


def test_the_chief_or_else_the_first_worker_writes(read):
    assert read("") == read({}) == read({"cluster": {"worker": ["a:1"]}}) == Cluster(1, 0)
    assert read({"cluster": THREE, "task": {"type": "chief", "index": 0}}).writes
    assert read({"cluster": THREE, "task": {"type": "worker", "index": 0}}) == Cluster(3, 1)
    assert read({"cluster": {"worker": THREE["worker"]}, "task": {"index": 0}}).writes


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{cluster}", "Invalid JSON"),
        ({"cluster": THREE}, "`task` must"),
        ({"cluster": THREE, "task": {"type": "worker", "index": 2}}, "`task` must"),
        ({"cluster": THREE | {"ps": ["d:1"]}}, "cluster: ps: .*'chief' or 'worker'"),
    ],
)
def test_mistakes_are_named(read, config, message):
    with pytest.raises(TfnmtError, match=f"TF_CONFIG: {message}"):
        read(config)
