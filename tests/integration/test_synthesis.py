import shutil

import numpy as np
import tensorflow as tf

import tfnmt
from tests.helpers import PHRASES, newest, through_english, write_config
from tfnmt.config.specs import RESERVED_IDS
from tfnmt.runs.folder import Run
from tfnmt.runs.loaded import LoadedRun


def test_the_text_is_the_systems_own_greedy_translation_of_the_pivots_side(run, tmp_path):
    again = shutil.copytree(run.parent, tmp_path / "again") / "run"
    # A new round begins at step 300, whose weights are at hand.
    tfnmt.train(again.parent / "config.yaml", again, {"train.steps": 301})
    with np.load(again / "synthetic/300.npz") as stored:
        rows, ids, counts = (stored[f"0.0.{part}"] for part in range(3))
    french = LoadedRun.load(Run.open(again), 300).tokenizers.graph_of("decoder-fr")
    found = french.decode(tf.RaggedTensor.from_row_lengths(ids, counts)).numpy()
    found, english = found[rows < 1000], [PHRASES[row].en for row in rows[rows < 1000]]
    expected = tfnmt.load(again, checkpoint=300).translate(english, "en", "fr", beam=1, raw=True)
    assert len(english) > 500
    assert np.isin(ids, RESERVED_IDS).any()  # the made-up rows keep their symbols
    assert np.mean([a.decode() == b for a, b in zip(found, expected, strict=True)]) > 0.99
    assert Run.open(again).record.synthetic_at("180") == []
    assert sorted(Run.open(again).record.synthetic_at("181")) == ["de->fr", "fr->de"]


def test_a_run_resumes_at_the_start_of_and_within_a_round(tmp_path, caplog):
    settings = through_english(tmp_path) | {
        "model.sharing": "shared",
        "model.bottleneck": "dvq",
        "objective.adversary_weight": 0.1,
        "objective.synthesis_start": 4,
        "objective.synthesis_every": 4,
        "train.steps": 14,
        "train.checkpoint_every": 2,
        "train.keep_checkpoints": 9,
    }
    config, run = write_config(tmp_path, settings), tmp_path / "run"
    tfnmt.train(config, run)
    unbroken, checkpoints = newest(run), Run.open(run).checkpoints
    assert sorted(path.name for path in (run / "synthetic").iterdir()) == ["12.npz", "8.npz"]
    with np.load(run / "synthetic/8.npz") as stored:
        assert 10 < len(stored["0.0.0"]) < 100  # what four steps can use, of 1,000

    def resumed_from(step):
        for later in checkpoints.steps()[step // 2 :]:
            checkpoints.path(later).unlink()
        caplog.clear()
        tfnmt.train(config, run)
        return vars(newest(run))

    np.testing.assert_equal(resumed_from(10), vars(unbroken))
    assert caplog.text.count("Translating") == 2  # for the round at 12 alone
    np.testing.assert_equal(resumed_from(4), vars(unbroken))
    (run / "synthetic/8.npz").write_bytes(b"damaged")
    assert resumed_from(10)["progress"].step == 14
    assert "Making new text" in caplog.text
