"""Each published family against transformers, which makes a tiny random model of it."""

import json
import pickle
import shutil
from functools import cache

import numpy as np
import pytest
import torch
import yaml
from transformers.models.t5.modeling_t5 import T5Attention

import tfnmt
from tests.helpers import PHRASES, UNSEEN, python, write_corpus, write_lines
from tests.published import FAMILIES, Reference
from tfnmt import TfnmtError
from tfnmt.config.transformer import Variant, relative_buckets
from tfnmt.engines.ctranslate.stored import StoredModule, read_description
from tfnmt.engines.engine import Query, Search
from tfnmt.engines.opening import open_engine
from tfnmt.importers import hub
from tfnmt.runs.folder import Run
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.vocabulary import Vocabulary
from tfnmt.training.synthetic.embeddings import taught_embeddings

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN[:6]] for code in ("de", "en", "fr")}
TEXT = {code: [*lines, " ".join(lines[:3])] for code, lines in TEXT.items()}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    @cache
    def make(family):
        folder = tmp_path_factory.mktemp(family)
        reference = Reference(family, folder / "hub")
        tfnmt.import_hf(reference.folder, folder / "run")
        return reference, folder / "run"

    return make


def assert_same_scores(reference, model, target="de", tolerance=0.002):
    expected = [reference.score(*two, target) for two in zip(TEXT["en"], TEXT[target], strict=True)]
    found = tfnmt.load(model).score(TEXT["en"], TEXT[target], "en", target)
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_ids_and_scores_are_transformers_as_a_run_and_on_ctranslate2(imported, family, tmp_path):
    reference, run = imported(family)
    tokens = tfnmt.load(run).tokenize(TEXT["en"], "en", target="fr")
    ids = [row[:length].tolist() for row, length in zip(tokens.ids, tokens.lengths, strict=True)]
    assert ids == [reference.ids(text, "", "fr")[0] for text in TEXT["en"]]
    tfnmt.export(run, tmp_path, format="ctranslate2", quantization="float32")
    assert_same_scores(reference, run, "de")
    assert_same_scores(reference, tmp_path, "fr")


@pytest.mark.parametrize("family", ["flan", "nllb", "mbart"])
def test_a_search_gives_transformers_score_of_what_it_wrote(imported, family, tmp_path):
    reference, run = imported(family)
    tfnmt.export(run, tmp_path / "saved")
    tfnmt.export(run, tmp_path / "converted", format="ctranslate2", quantization="float32")
    assert_same_scores(reference, tmp_path / "saved")
    vocabulary: Vocabulary = open_engine(run).loaded.tokenizers.of("decoder")
    saved, converted = open_engine(tmp_path / "saved"), open_engine(tmp_path / "converted")
    queries = list(map(Query, TEXT["en"][:3]))
    for query, ((output,),) in zip(
        queries, saved.search(queries, Search("en", ("fr",), 3)), strict=True
    ):
        source, forced, _ = reference.ids(query.text, "", "fr")
        ids = list(map(vocabulary.symbols.index, output.pieces))
        rows = reference.log_probs(source, forced + ids)[len(forced) :]
        assert output.score == pytest.approx(rows[range(len(ids)), ids].sum(), abs=0.005)
        assert not {*ids} & {*vocabulary.spec.special}
    greedy = (one.search(queries, Search("en", ("fr",), 1)) for one in (saved, converted))
    ours, theirs = ([output.pieces for ((output,),) in found] for found in greedy)
    assert ours == theirs


def test_a_shortlisted_search_keeps_to_its_list_and_its_source(imported, tmp_path, cli):
    reference, run = imported("flan")
    tfnmt.export(run, tmp_path / "saved", shortlist=True)
    options = "--format=ctranslate2", "--quantization=float32", "--shortlist"
    assert cli("export", run, "--out", tmp_path / "converted", *options).status == 0
    assert_same_scores(reference, tmp_path / "saved")
    assert_same_scores(reference, tmp_path / "converted")
    vocabulary = open_engine(run).loaded.tokenizers.of("decoder")
    lists = read_description(tmp_path / "converted/decoder/1").shortlists
    assert lists["de"] != lists["fr"] and len(lists["fr"]) <= vocabulary.size / 2

    saved, converted = open_engine(tmp_path / "saved"), open_engine(tmp_path / "converted")
    queries = list(map(Query, TEXT["en"]))
    search = Search("en", ("fr",), beam=1, gaps=True, shortlist=True)
    for query, ((output,),) in zip(queries, saved.search(queries, search), strict=True):
        own = vocabulary.encode(query.text, "fr")
        listed = [*{*lists["fr"], *own, vocabulary.spec.end, vocabulary.spec.unknown}]
        ids = list(map(vocabulary.symbols.index, output.pieces))
        rows = reference.log_probs(reference.ids(query.text, "", "fr")[0], ids)
        among = torch.as_tensor(rows)[:, listed].log_softmax(1)
        expected = among[range(len(ids)), list(map(listed.index, ids))].sum()
        assert output.score == pytest.approx(float(expected), abs=0.005)
    for query in queries[:3]:  # alone, since CTranslate2 joins the lists of a batch
        ours, theirs = (engine.search([query], search)[0][0][0] for engine in (saved, converted))
        assert ours.pieces == theirs.pieces
    whole = saved.search(queries, search._replace(shortlist=False))
    assert [one.pieces for ((one,),) in whole] != [
        one.pieces for ((one,),) in saved.search(queries, search)
    ]


def test_a_shortlist_is_refused_where_it_cannot_be_learned(imported, run, tmp_path):
    for model, cause in ((imported("nllb")[1], "name the target"), (run, "no published model")):
        with pytest.raises(TfnmtError, match=cause):
            tfnmt.export(model, tmp_path / "out", shortlist=True)
    assert not (tmp_path / "out").exists()


def test_a_tag_chooses_the_shortlist(imported, tmp_path):
    tfnmt.export(imported("marian")[1], tmp_path, format="ctranslate2", shortlist=True)
    engine, decoder = open_engine(tmp_path), StoredModule(tmp_path / "decoder/1")
    ids = decoder.vocabulary.ids
    for target in ("de", "fr"):
        search = Search("en", (target,), beam=64, n_best=64, gaps=True, shortlist=True)
        ((outputs,),) = engine.search([Query("a")], search)
        written = {ids[piece] for one in outputs for piece in one.pieces if piece in ids}
        assert len(written) > 5
        assert written <= {*decoder.shortlists[target], *map(ids.get, ("▁", "a", "▁a"))}


def test_relative_positions_fall_into_t5s_buckets():
    variant, offsets = Variant(position_rows=32, max_distance=128), torch.arange(-128, 129)
    for causal in (False, True):
        expected = T5Attention._relative_position_bucket(offsets, not causal)
        assert relative_buckets(variant, causal=causal).tolist() == expected.tolist()


def test_languages_have_ordinary_codes(imported):
    def targets(family):
        return tfnmt.info(imported(family)[1]).targets

    assert targets("t5") == ["de", "fr"] and targets("marian") == ["de", "fr", "pt", "pt-BR"]
    assert targets("madlad") == ["de", "en", "fr", "zh-Hant"]
    assert len(targets("nllb")) == 202 and len(targets("m2m")) == 100
    assert {"ar", "zh", "zh-Hant", "ak", "tw", "nb", "fa", "sw", "sr"} <= {*targets("nllb")}
    assert {"en", "de", "zh", "pt"} <= {*targets("mbart")}
    assert "40,602 directions" in str(tfnmt.info(imported("nllb")[1]))


@pytest.mark.parametrize(
    ("family", "tag"), [("madlad", "<2fr>"), ("nllb", "fra_Latn"), ("marian", ">>fra<<")]
)
def test_no_text_forges_a_tag(imported, family, tag):
    (pieces,) = tfnmt.load(imported(family)[1]).tokenize([tag], "en", target="de").pieces
    assert tag not in pieces


def copy_of(reference, folder, without):
    return shutil.copytree(reference.folder, folder, ignore=shutil.ignore_patterns(*without))


@pytest.mark.parametrize("family", ["t5", "nllb", "mbart"])
def test_a_tokenizer_that_is_only_in_json_is_the_same(imported, family, tmp_path):
    reference, _ = imported(family)
    tfnmt.import_hf(copy_of(reference, tmp_path / "hub", ["*.model"]), tmp_path / "run")
    assert_same_scores(reference, tmp_path / "run")


def test_tags_that_are_only_listed_follow_the_pieces(imported, tmp_path):
    reference, _ = imported("mbart")
    folder = copy_of(reference, tmp_path / "hub", ["tokenizer*.json"])
    listed = {"additional_special_tokens": list(reference.tokenizer.lang_code_to_id)}
    (folder / "special_tokens_map.json").write_text(json.dumps(listed))
    tfnmt.import_hf(folder, tmp_path / "run")
    assert_same_scores(reference, tmp_path / "run")


@pytest.mark.parametrize("form", ["shards", "bfloat16", "pickle", "pickle of 2020"])
def test_weights_in_other_forms(imported, form, tmp_path):
    reference, _ = imported("marian")
    folder = copy_of(reference, tmp_path / "hub", ["model.safetensors"])
    if form == "shards":
        reference.model.save_pretrained(folder, max_shard_size="20KB")
        assert len(list(folder.glob("*.safetensors"))) > 2
    elif form == "bfloat16":
        pickle.loads(pickle.dumps(reference.model)).bfloat16().save_pretrained(folder)
    else:
        stored, path = reference.model.state_dict(), folder / "pytorch_model.bin"
        torch.save(stored, path, _use_new_zipfile_serialization=form == "pickle")
    tfnmt.import_hf(folder, tmp_path / "run")
    assert_same_scores(reference, tmp_path / "run", tolerance=0.5 if form == "bfloat16" else 0.002)


def test_no_code_in_a_pickle_is_run(imported, tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    folder = copy_of(imported("t5")[0], tmp_path / "hub", ["model.safetensors"])
    torch.save({"shared.weight": Touching()}, folder / "pytorch_model.bin")
    with pytest.raises(TfnmtError, match="holds code"):
        tfnmt.import_hf(folder, tmp_path / "run")
    assert not (tmp_path / "touched").exists() and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("t5", {"model_type": "umt5"}, "model_type: 'umt5'"),
        ("t5", {"feed_forward_proj": "gated-mish"}, "feed_forward_proj: 'gated-mish'"),
        ("t5", {"num_layers": 3}, "lack encoder.block.2"),
        ("t5", {"num_decoder_layers": 1}, "cannot import: decoder.block.1"),
        ("t5", {"d_kv": 8}, "do not fit its config"),
        ("t5", {"task_specific_params": None}, "--from and --to"),
        ("nllb", {"model_type": "nllb-moe"}, "model_type: 'nllb-moe'"),
        ("marian", {"normalize_before": True}, "normalize_before: True"),
    ],
)
def test_what_we_lack_is_refused_by_name(imported, family, change, message, tmp_path):
    folder = copy_of(imported(family)[0], tmp_path / "hub", [])
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(TfnmtError, match=message):
        tfnmt.import_hf(folder, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_tuned_t5_is_told_its_direction_and_prefix(imported, tmp_path, cli):
    reference, _ = imported("mt5")
    named = "--from", "en", "--to", "de", "--prefix", "translate English to German: "
    assert cli("import-hf", reference.folder, "--run", tmp_path, *named).status == 0
    assert tfnmt.info(tmp_path).trained == [("en", "de")]
    assert_same_scores(reference, tmp_path)


def test_a_vocabulary_of_another_model_is_refused(imported, tmp_path):
    folder = copy_of(imported("marian")[0], tmp_path / "hub", [])
    ids = json.loads((folder / "vocab.json").read_text())
    changed = {one if index < 9 else f"{one}!": index for one, index in ids.items()}
    (folder / "vocab.json").write_text(json.dumps(changed))
    with pytest.raises(TfnmtError, match=r"only \d% of the pieces of source.spm"):
        tfnmt.import_hf(folder, tmp_path / "run")


def test_a_translation_model_is_no_pretrained_encoder(imported, tmp_path):
    data = {"train": [write_corpus(tmp_path, "a", ["en", "de"], UNSEEN)]}
    model = {"pretrained": {"source": str(imported("t5")[0].folder)}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"data": data, "model": model}))
    with pytest.raises(TfnmtError, match="a BERT, an XLM-RoBERTa or a run"):
        tfnmt.train(tmp_path / "c.yaml", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_name_is_fetched_once_and_is_a_model_everywhere(imported, tmp_path, monkeypatch, cli):
    reference, run = imported("t5")
    folder = copy_of(reference, tmp_path / "0123abc", [])
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(hub, "_download", lambda *_: folder)
    arguments = "translate", "hf://some/t5", "--from", "en", "--to", "de"
    first = cli(*arguments, stdin=b"A man runs.\n")
    assert first.status == 0 and first.out.strip() and "cc-by-nc-4.0" in first.err
    shutil.rmtree(folder)
    script = """
import sys, tfnmt
print(*tfnmt.load("hf://some/t5").translate(["A man runs."], "en", "de"))
assert not {"tensorflow", "torch", "huggingface_hub"} & set(sys.modules)"""
    again = python("-c", script)
    assert (again.returncode, again.stdout) == (0, first.out), again.stderr
    card = cli("info", "hf://some/t5").out
    assert "Revision: 0123abc" in card and "may limit" in card
    options = "--format=ctranslate2", "--quantization=float32"
    assert cli("export", "hf://some/t5", "--out", tmp_path / "out", *options).status == 0
    assert_same_scores(reference, tmp_path / "out")
    model = tfnmt.load("hf://some/t5")
    expected = tfnmt.load(run).encode(TEXT["en"], "en", target="de").states
    np.testing.assert_array_equal(model.encode(TEXT["en"], "en", target="de").states, expected)
    assert model.encoder("en").count_params() > 0


def test_it_aligns_embeds_and_is_probed(imported, tmp_path):
    _, run = imported("t5")
    model = tfnmt.load(run)
    (alignment,) = model.align(["The man runs."], "en", "de")
    assert alignment.weights.sum(1) == pytest.approx(1, abs=1e-4)
    assert model.embed(TEXT["en"], "en").shape == (7, 24)
    data = {"valid": [write_corpus(tmp_path, "v", ["en", "de", "fr"], UNSEEN)]}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"data": data}))
    probing = tfnmt.probe(run, data=tmp_path / "c.yaml")
    assert probing.shared and probing.contexts


@pytest.mark.parametrize("family", ["t5", "nllb"])
def test_an_added_encoder_learns_and_old_outputs_stay(imported, family, tmp_path):
    reference, parent = imported(family)
    corpus = write_corpus(tmp_path, "a", ["de", "fr"], PHRASES[:200])
    corpus = {"files": {"tlh": corpus["files"]["de"], "fr": corpus["files"]["fr"]}}
    settings = {"data": {"train": [corpus | {"directions": ["tlh-fr"]}]}}
    settings["text"] = {"vocabulary_size": 400}
    scores = []
    for steps in (1, 40):
        settings["train"] = {
            "steps": steps,
            "batch_tokens": 256,
            "buckets": 1,
            "learning_rate": 0.01,
        }
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
        tfnmt.add_language(parent, tmp_path / "c.yaml", run := tmp_path / str(steps))
        scores.append(sum(tfnmt.load(run).score(TEXT["de"], TEXT["fr"], "tlh", "fr")))
    assert scores[1] > scores[0] + 5
    assert_same_scores(reference, run)
    tfnmt.export(run, tmp_path / "out", format="ctranslate2", quantization="float32")
    converted = tfnmt.load(tmp_path / "out").score(TEXT["de"], TEXT["fr"], "tlh", "fr")
    assert sum(converted) == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize(("family", "in_place"), [("t5", False), ("marian", True), ("nllb", False)])
def test_fine_tuning_adds_what_the_vocabulary_lacks(imported, family, in_place, tmp_path):
    _, parent = imported(family)
    corpus = write_corpus(tmp_path, "a", ["en", "de"], PHRASES[:60]) | {"directions": ["en-de"]}
    german = [f"Καλημέρα {phrase.de}" for phrase in PHRASES[:60]]
    write_lines(tmp_path / "a.de", [f"{german[0]} ☂", *german[1:]])
    train = {
        "steps": 3,
        "valid_sentences": 2,
        "buckets": 1,
        "batch_tokens": 8192,
        "learning_rate": 1e-5,
    }
    settings = {"data": {"train": [corpus]}, "train": train, "objective": {"rehearsal_share": 0}}
    settings["search"] = {"length_ratio": 0.1}  # a random model never ends a sentence
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
    run = shutil.copytree(parent, tmp_path / "run") if in_place else tmp_path / "run"
    tfnmt.train(tmp_path / "c.yaml", run, init_from=None if in_place else parent)
    tuned = tfnmt.load(run, checkpoint="last")
    (pieces,) = tuned.tokenize(["Καλημέρα ☂"], "de", side="decoder").pieces
    assert "▁Καλημέρα" in pieces and "☂" not in pieces  # which is too rare to be learned
    old, new = (
        one.tokenize(TEXT["de"], "de", side="decoder") for one in (tfnmt.load(parent), tuned)
    )
    assert old.pieces == new.pieces
    stored = Run.open(run)
    name = stored.record.system.decoders["de"]
    first, last = (stored.weights(step)[1][name]["decoder/embeddings"] for step in (0, 3))
    rows, moved = stored.record.system.modules[name].new_rows, abs(last - first).max(1)
    assert len({row.tobytes() for row in first[rows.first :]}) >= len({*"Καλημέρα"})
    assert moved[rows.first :].max() / moved[: rows.first].max() == pytest.approx(rows.pace, 0.3)
    assert rows.pace > 5
    tfnmt.export(
        run, tmp_path / "out", format="ctranslate2", quantization="float32", checkpoint="last"
    )
    scores = [
        one.score(TEXT["en"][:1], german[:1], "en", "de")
        for one in (tuned, tfnmt.load(tmp_path / "out"))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


def test_a_students_embeddings_keep_the_angles_of_a_published_teachers(imported, run):
    student, teacher = Run.open(run), Run.open(imported("flan")[1])
    ours, theirs = (
        Tokenizers(one.path / "vocabularies", one.record.system) for one in (student, teacher)
    )
    assert taught_embeddings(student, ours, [run]) == {}
    weights, old = taught_embeddings(student, ours, [run, teacher.path]), theirs.of("encoder")
    rows = {
        code: [piece for piece in ours[code].ids if piece in old.ids and piece[0] != "<"]
        for code in ("en", "de")
    }
    english = weights["encoder-en"]["encoder/embeddings"][[ours["en"].ids[p] for p in rows["en"]]]
    german = weights["decoder-de"]["decoder/embeddings"][[ours["de"].ids[p] for p in rows["de"]]]
    table = teacher.weights("best")[1]["encoder"]["encoder/embeddings"]
    table = table / np.linalg.norm(table, axis=1, keepdims=True)
    first, second = (table[[old.ids[piece] for piece in own]] for own in rows.values())
    assert np.corrcoef((english @ german.T).ravel(), (first @ second.T).ravel())[0, 1] > 0.8
    for module in weights.values():  # as long as random ones, and all different
        (own,) = module.values()
        assert np.linalg.norm(own, axis=1) == pytest.approx(1, abs=1e-5)
        assert len(np.unique(own, axis=0)) == len(own)
