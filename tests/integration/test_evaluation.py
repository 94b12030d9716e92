import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import tfnmt
from tests.helpers import PHRASES, UNSEEN, python, write_config, write_corpus, write_lines
from tfnmt import TfnmtError
from tfnmt.evaluation.metrics import Metrics, retrieval_accuracy, shares_kept
from tfnmt.evaluation.results import Evaluation, PairResult
from tfnmt.text.detection import off_target_rate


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
    events = EventAccumulator(str(run / "evaluations/tensorboard/test-beam3-penalty1"))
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
    outputs = [p.fr for p in UNSEEN[:6]] + [UNSEEN[6].en, UNSEEN[7].de, UNSEEN[8].de, ""]
    assert off_target_rate(outputs, "fr", ["en", "de"]) == pytest.approx(0.4)
    assert off_target_rate(outputs, "xx", ["en", "de"]) is None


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


def test_tags_do_not_count_and_a_copy_and_the_overlap_stand_beside_the_score(run, tmp_path):
    phrases = [*PHRASES[:5], *UNSEEN[:7]]
    plain = {code: [getattr(phrase, code) for phrase in phrases] for code in ("en", "de")}
    for code, lines in plain.items():
        write_lines(tmp_path / code, [f'<a href="x">{line}</a>' for line in lines])
    corpus = {"files": {"en": "en", "de": "de"}, "directions": ["en-de"]}
    evaluation = tfnmt.evaluate(run, data=write_config(tmp_path, {"data.test": [corpus]}))
    (pair,) = (pair for pair in evaluation.pairs if pair.source != pair.target)
    outputs = tfnmt.load(run).translate(plain["en"], "en", "de")
    assert pair.bleu == sacrebleu.corpus_bleu(outputs, [plain["de"]]).score
    assert pair.copy_chrf == sacrebleu.corpus_chrf(plain["en"], [plain["de"]]).score
    assert (pair.in_training, pair.tags_kept, pair.spans_kept) == (5, 1, None)
    assert "Warning: en->de: 5 of 12 sentences occur in training." in str(evaluation)


def test_the_shares_of_spans_and_tags_kept():
    assert shares_kept(["%s <b>a</b> %s %d", "{x}"], ["%s <b>a %d", "x"]) == (0.5, 0.5)


def test_character_bleu_is_used_under_any_code_and_not_averaged_unremarked():
    pairs = []
    for target in ("jpn", "cmn", "de"):
        _, signature = Metrics(tokenized=False).bleu(["a"], ["a"], target)
        common = {"zero_shot": False, "sentences": 1, "bleu": 9, "chrf": 9, "off_target": 0}
        pairs.append(
            PairResult(
                source="en", target=target, bleu_signature=signature, chrf_signature="", **common
            )
        )
    settings = {"split": "", "checkpoint": "", "beam": 1, "length_penalty": 1, "hypotheses": ""}
    assert "BLEU into cmn, jpn is by character" in str(Evaluation(pairs=pairs, **settings))
    assert not Evaluation(pairs=pairs[:2], **settings).warnings


def test_an_export_is_evaluated_as_its_run_and_carries_its_card(run, export, tmp_path, cli):
    with pytest.raises(TfnmtError, match="--data"):
        tfnmt.evaluate(export)
    ours = tfnmt.evaluate(export, data=run.parent / "config.yaml")
    theirs = tfnmt.evaluate(run)
    # An export cannot tell which sentences were trained on.
    assert ours.pairs == [pair.model_copy(update={"in_training": None}) for pair in theirs.pairs]
    assert not (export / "evaluations").exists()
    info = tfnmt.info(run)
    assert (info.sources, info.synthetic) == (["de", "en", "fr"], [("de", "fr"), ("fr", "de")])
    assert [corpus.rows for corpus in info.data] == [1000, 1000]
    assert {one.bleu for one in info.scores} >= {p.bleu for p in theirs.pairs if p.zero_shot}
    system = tfnmt.load(run)._engine.loaded.system
    assert all(part.weights == system.module(part.name).count_params() for part in info.modules)
    apart = {"kind": True, "scores": True, "data_config": True, "data": {"__all__": {"name"}}}
    assert tfnmt.info(export).model_dump(exclude=apart) == info.model_dump(exclude=apart)
    assert cli("info", export).out == (export / "MODEL_CARD.md").read_text()
    assert json.loads(cli("info", run, "--json").out)["steps"] == 300


def test_a_run_that_cannot_be_written_to_still_gives_its_figures(run, tmp_path, cli):
    copy = shutil.copytree(
        run, tmp_path / "run", ignore=shutil.ignore_patterns("evaluations", "probes")
    )
    for name in ("evaluations", "probes"):  # permissions would not stop root
        (copy / name).touch()
    evaluated, probed = cli("evaluate", copy), cli("probe", copy, "--vectors", 200)
    assert (evaluated.status, probed.status) == (0, 0)
    assert "Mean BLEU" in evaluated.out and "Context vectors" in probed.out
    assert "Could not keep the hypotheses" in evaluated.err and "Could not keep" in probed.err
