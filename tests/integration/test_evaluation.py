import json
import re
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from tests.helpers import PHRASES, UNSEEN, python, write_config, write_corpus
from tfnmt.evaluation.language_id import LanguageIdentifier
from tfnmt.evaluation.retrieval import retrieval_accuracy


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
            assert pair["pivot_ratio"] == pair["bleu"] / pair["pivot_bleu"]
        assert pair["synthetic"] == pair["zero_shot"]
        if source != target:
            copies = model.translate(references[0], target, target)
            assert pair["autoencoding_bleu"] == sacrebleu.corpus_bleu(copies, references).score
            assert pair["a_t_bleu"] == sacrebleu.corpus_bleu(outputs, [copies]).score
            x, y = (model.embed([getattr(p, c) for p in UNSEEN], c) for c in (source, target))
            cosines = x @ y.T / np.outer(*(np.linalg.norm(v, axis=1) for v in (x, y)))
            assert pair["retrieval"] == np.mean(cosines.argmax(1) == np.arange(len(x)))
    events = EventAccumulator(str(run / "evaluations/tensorboard/test-beam4-penalty1"))
    events.Reload()
    figures = ("bleu", "a_t_bleu", "autoencoding_bleu", "pivot_ratio", "off_target", "retrieval")
    assert {f"{figure}/de->fr" for figure in figures} <= set(events.Tags()["tensors"])
    assert results["trained_bleu"] > 50
    assert re.search(r"^de +[\d.]+ +[\d.]+ +[\d.]+†$", table, re.MULTILINE)
    assert re.search(r"^de->fr† +[\d.]+ +[\d.]+ +en +0\.0% +[\d.]+$", table, re.MULTILINE)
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


def test_against_another_run_is_sacrebleus_paired_bootstrap(run, tmp_path, cli):
    corpus = write_corpus(tmp_path, "rival", ["fr", "de"], UNSEEN) | {"directions": ["fr-de"]}
    options = ["--data", write_config(tmp_path, {"data.valid": [corpus]}), "--against", run]
    results = json.loads(cli("evaluate", run, *options, "--checkpoint", 180, "--json").out)
    (pair,) = (pair for pair in results["pairs"] if pair["zero_shot"])
    assert not pair["synthetic"]  # not yet, at that step
    reference, *systems = (
        f"{results['hypotheses']}/fr_de.{kind}.txt" for kind in ("reference", "against", "direct")
    )
    done = python("-m", "sacrebleu", reference, "-i", *systems, "--paired-bs", "-f", "json")
    baseline, system = (row["BLEU"] for row in json.loads(done.stdout))
    assert pair["against_bleu"] == baseline["score"] > pair["bleu"]
    assert pair["p_value"] == system["p_value"] < 0.05
    itself = cli("evaluate", run, *options).out
    assert re.search(r"^fr->de† +([\d.]+) +\1 +1\.000$", itself, re.MULTILINE)


def test_retrieval_is_by_cosine_and_a_repeated_sentence_is_no_miss():
    candidates = np.array([[1, 0], [1, 0], [0, 1], [90, 90]])
    queries = np.array([[1, 0.1], [1, 0.1], [0.1, 1], [0, 1]])
    assert retrieval_accuracy(queries, candidates, ["a", "a", "b", "c"]) == 0.75
