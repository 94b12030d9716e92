import json
import re
from pathlib import Path

import pytest
import sacrebleu

from tests.helpers import PHRASES, UNSEEN, write_config, write_corpus
from tfnmt.evaluation.language_id import LanguageIdentifier


def test_the_figures_are_sacrebleus_on_the_kept_hypotheses(run, model, cli):
    status, table, _ = cli("evaluate", run)
    (saved,) = (run / "evaluations").glob("test-*/results.json")
    results = json.loads(saved.read_text())
    assert (status, len(results["pairs"])) == (0, 9)
    for pair in results["pairs"]:
        source, target = pair["source"], pair["target"]
        references = [[getattr(phrase, target) for phrase in UNSEEN]]
        outputs = (saved.parent / f"{source}_{target}.direct.txt").read_text().splitlines()
        assert pair["bleu"] == sacrebleu.corpus_bleu(outputs, references).score
        assert pair["chrf"] == sacrebleu.corpus_chrf(outputs, references).score
        assert pair["zero_shot"] == ({source, target} == {"de", "fr"})
        if pair["zero_shot"]:
            pivoted = model.translate(
                [getattr(p, source) for p in UNSEEN], source, target, via="en"
            )
            assert pair["pivot_bleu"] == sacrebleu.corpus_bleu(pivoted, references).score
    assert results["trained_bleu"] > 50
    assert re.search(r"^de +[\d.]+ +[\d.]+ +[\d.]+\*$", table, re.MULTILINE)
    assert re.search(r"^de->fr +[\d.]+ +[\d.]+ +en +0\.0%$", table, re.MULTILINE)
    assert "BLEU|nrefs:1|case:mixed|eff:no|tok:13a" in table
    assert "chrF2|nrefs:1" in table


def test_other_data_as_json(run, tmp_path, cli):
    corpus = write_corpus(tmp_path, "other", ["fr", "de"], UNSEEN[:7]) | {"directions": ["fr-de"]}
    config = write_config(tmp_path, {"data.valid": [corpus]})
    results = json.loads(cli("evaluate", run, "--data", config, "--json", "--checkpoint", 200).out)
    assert (results["split"], results["checkpoint"]) == ("valid", "200")
    assert [(p["source"], p["sentences"]) for p in results["pairs"] if p["zero_shot"]] == [
        ("fr", 7)
    ]
    assert Path(results["hypotheses"], "fr_de.pivot.txt").exists()
    status, _, message = cli("evaluate", run, "--data", config, "--split", "test")
    assert status == 2 and "data.test" in message


def test_the_off_target_rate_counts_other_languages_and_blanks():
    identifier = LanguageIdentifier(
        {c: [getattr(p, c) for p in PHRASES[:30]] for c in ("en", "de", "fr")}
    )
    outputs = [p.fr for p in UNSEEN[:6]] + [UNSEEN[6].en, UNSEEN[7].de, UNSEEN[8].de, ""]
    assert identifier.off_target_rate(outputs, "fr") == pytest.approx(0.4)
