import numpy as np
import pytest

from tfnmt import TfnmtError
from tfnmt.runs.checkpoints import Checkpoint, Checkpoints, Progress


@pytest.fixture
def checkpoints(tmp_path):
    """Steps 1 to 5, whose one weight is the step. The second has the best BLEU."""
    checkpoints, bleu = Checkpoints(tmp_path / "checkpoints"), {}
    for step, score in enumerate([1, 9, 3, 4, 5], 1):
        bleu[step] = score
        weights = {"module": {"a/kernel": np.full(50, step, "float32")}}
        checkpoints.save(Checkpoint(Progress(step=step, bleu=bleu), weights, {}), keep=2)
    return checkpoints


def value(checkpoints, which):
    return checkpoints.weights(which, keep=2)[1]["module"]["a/kernel"][0]


def test_the_newest_and_the_best_are_kept(checkpoints):
    assert checkpoints.steps() == [2, 4, 5]
    assert [value(checkpoints, w) for w in ("best", "last", "average", 4, "4")] == [2, 5, 4.5, 4, 4]
    with pytest.raises(TfnmtError, match="It has: best, last, average, 2, 4, 5"):
        value(checkpoints, 3)


@pytest.mark.parametrize("damage", ["cut", "changed", "emptied"])
def test_a_damaged_newest_checkpoint_gives_way_with_a_warning(checkpoints, damage, caplog):
    whole = checkpoints.path(5).read_bytes()
    changed = whole.replace(np.float32(5).tobytes(), np.float32(7).tobytes(), 1)
    checkpoints.path(5).write_bytes(
        {"cut": whole[:-30], "changed": changed, "emptied": b""}[damage]
    )
    assert value(checkpoints, "last") == 4
    assert "5.npz" in caplog.text


def test_a_failed_save_leaves_what_was_there(checkpoints, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(TfnmtError, match="No space left"):
        checkpoints.save(Checkpoint(Progress(step=6), {}, {}), keep=1)
    assert sorted(path.name for path in checkpoints.folder.iterdir()) == ["2.npz", "4.npz", "5.npz"]


@pytest.mark.parametrize(
    ("start", "later", "best"), [(None, 29.8, 10), (10, 29.8, 20), (10, 29.2, 10), (20, 29.8, 30)]
)
def test_best_has_taught_the_untrained_pairs_if_that_is_as_good(start, later, best):
    bleu = {10: 30.0, 20: later, 30: later - 0.1}
    assert Progress(step=30, bleu=bleu, synthesis_start=start).best_step == best
