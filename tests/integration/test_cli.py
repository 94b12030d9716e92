import os
import re

import numpy as np
import pytest

from tests.helpers import UNSEEN, python, write_lines

EN, DE, *_ = (list(column) for column in zip(*UNSEEN[:3], strict=True))
# A BOM, CRLF, a blank line, a line separator within a line, and no final newline.
UNTIDY = f"\ufeff{EN[0]}\r\n\r\n{EN[1].replace(' ', chr(0x2028))}\r\n{EN[2]}".encode()
TIDY = [EN[0], "", EN[1], EN[2]]
MAIN = "from tfnmt.cli import main; main()"


def test_translate_in_a_fresh_process_prints_translations_and_nothing_else(export, model):
    quiet = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    arguments = ["translate", export, "--from", "EN", "--to", "de"]
    done = python("-c", MAIN, *arguments, stdin=UNTIDY.decode(), env=quiet)
    assert done.returncode == 0
    assert re.fullmatch(r"Device: the CPU, with \d+ thread\(s\)\.\n", done.stderr)
    assert done.stdout.splitlines() == model.translate(TIDY, "en", "de")


def test_n_best_score_and_embed(run, model, cli, tmp_path):
    pair = ["--from", "en", "--to", "de"]
    rows = [
        r.split("\t")
        for r in cli("translate", run, *pair, "--n-best", 2, stdin=UNTIDY).out.splitlines()
    ]
    assert [row[0] for row in rows] == list("1123344")
    assert rows[0][2] == model.translate(EN[:1], "en", "de")[0]

    (tmp_path / "en").write_bytes(UNTIDY)
    targets = [DE[0], "", DE[1], DE[2]]
    scores = cli("score", run, *pair, tmp_path / "en", write_lines(tmp_path / "de", targets)).out
    expected = model.score(TIDY, targets, "en", "de")
    assert list(map(float, scores.split())) == pytest.approx(expected, abs=1e-4)

    assert cli("embed", run, "--lang", "en", "--out", tmp_path / "e.npy", stdin=UNTIDY).status == 0
    np.testing.assert_allclose(np.load(tmp_path / "e.npy"), model.embed(TIDY, "en"), atol=1e-5)


def test_a_mistake_gives_one_message_and_status_2(run, cli, tmp_path):
    one, two = write_lines(tmp_path / "one", ["a"]), write_lines(tmp_path / "two", ["a", "b"])
    pair = ["--from", "en", "--to", "de"]
    cases = {
        "This model has: de, en, fr": ["translate", run, "--from", "en"],
        "Standard input, line 2: not UTF-8": ["translate", run, *pair],
        "it does not exist": ["translate", tmp_path / "absent", *pair],
        "It has: best, last, average, 180": ["translate", run, *pair, "--checkpoint", "7"],
        "length_penalty": ["translate", run, *pair, "--length-penalty", "-1"],
        "one has 1 lines": ["score", run, *pair, one, two],
        "Could not write": ["embed", run, "--lang", "en", "--out", tmp_path / "absent/e.npy"],
        "is not a run folder": ["export", tmp_path, "--out", tmp_path / "out"],
        "Cannot read the config": ["train", tmp_path / "absent.yaml", "--run", tmp_path / "run"],
        "is not empty": ["demo", "--run", tmp_path],
    }
    for message, arguments in cases.items():
        status, out, err = cli(*arguments, stdin=b"fine\ncaf\xe9\n")
        assert (status, out, len(err.splitlines())) == (2, "", 1)
        assert message in err


def test_help_and_mistakes_in_configs_and_corpora_need_no_tensorflow(tmp_path):
    config = write_lines(tmp_path / "c.yaml", ["data: {train: [{files: {en: absent.en}}]}"])
    train = [
        "-c",
        "from tfnmt.cli import train_main; train_main()",
        config,
        "--run",
        tmp_path / "run",
    ]
    for arguments, status, message in [
        (["-c", MAIN, "--help"], 0, "import-nematus"),
        ([*train, "--set", "train.step=1"], 2, "Did you mean train.steps?"),
        (train, 2, "absent.en: No such file"),
    ]:
        done = python("-X", "importtime", *arguments)
        assert done.returncode == status
        assert message in done.stdout + done.stderr
        assert "tensorflow" not in done.stderr and "Traceback" not in done.stderr
