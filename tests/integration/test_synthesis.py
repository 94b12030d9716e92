import shutil

import numpy as np

import tfnmt
from tests.helpers import PHRASES, newest, through_english, write_config
from tfnmt.runs.folder import Run
from tfnmt.text.symbols import RESERVED


def test_the_text_is_the_systems_own_greedy_translation_of_the_pivots_side(run, tmp_path):
    again = shutil.copytree(run.parent, tmp_path / "again") / "run"
    # A new round begins at step 300, whose weights are at hand.
    tfnmt.train(again.parent / "config.yaml", again, {"train.steps": 301})
    lines = (again / "synthetic/step-300.0.en-fr.tsv").read_text().splitlines()
    made = dict(line.split("\t") for line in lines)
    english = [phrase.en for phrase in PHRASES[:1000] if made.get(phrase.en)]
    expected = tfnmt.load(again, checkpoint=300).translate(english, "en", "fr", beam=1, raw=True)
    assert len(english) > 500
    assert np.mean([made[a] == b for a, b in zip(english, expected, strict=True)]) > 0.99
    with_symbols = [pair for pair in made.items() if pair[1] and {*pair[0]} & {*RESERVED}]
    assert with_symbols  # the made-up rows keep theirs
    assert all({*a} & {*RESERVED} == {*b} & {*RESERVED} for a, b in with_symbols)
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
    rounds = {path.name.split(".")[0] for path in (run / "synthetic").iterdir()}
    assert rounds == {"step-8", "step-12"}
    file = run / "synthetic/step-8.0.en-fr.tsv"
    assert 10 < len(file.read_text().splitlines()) < 100  # what four steps can use, of 1,000

    def resumed_from(step):
        for later in checkpoints.steps()[step // 2 :]:
            checkpoints.path(later).unlink()
        caplog.clear()
        tfnmt.train(config, run)
        return vars(newest(run))

    np.testing.assert_equal(resumed_from(10), vars(unbroken))
    assert caplog.text.count("Translating") == 2  # for the round at 12 alone
    np.testing.assert_equal(resumed_from(4), vars(unbroken))
    file.write_bytes(b"damaged")
    assert resumed_from(10)["progress"].step == 14
    assert caplog.text.count("Translating") == 3
