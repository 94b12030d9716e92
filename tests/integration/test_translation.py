import itertools
from itertools import count, islice, repeat

import numpy as np
import pytest

import tfnmt
from tests.helpers import UNSEEN
from tfnmt import TfnmtError, Translator
from tfnmt.config.specs import BOS, EOS, UNK
from tfnmt.engines.batching import Work
from tfnmt.engines.opening import open_run

EN, DE, FR, _ = (list(column) for column in zip(*UNSEEN, strict=True))


def test_line_i_answers_line_i_and_blank_gives_blank(model):
    answers = dict(zip(EN, model.translate(EN, "en", "de"), strict=True))
    assert len(set(answers.values())) > 15
    lines = [["", "  ", "\t\xa0"][i % 3] if i % 4 == 0 else EN[i * 7 % 19] for i in range(1300)]
    found = model.translate(lines, source="en", target="de", batch_size=32)
    assert found == [answers.get(line, "") for line in lines]
    assert model.translate([], "en", "de") == []


def test_input_is_read_as_it_is_needed(model):
    endless = model.search(itertools.cycle(EN), "en", "de", batch_size=1)
    assert next(endless)[0].text == model.translate(EN[:1], "en", "de")[0]


def test_unseen_characters_and_inner_breaks(model):
    outputs = model.translate(["日本", "🙂 man", "the\x0cman\u2028sees\ra hat"], "en", "de")
    assert all(len(output.splitlines()) == 1 and "⁇" not in output for output in outputs)
    assert outputs[2] == model.translate(["the man sees a hat"], "en", "de")[0]


def test_via_is_two_translations(model):
    english = model.translate(DE, "de", "en")
    assert model.translate(DE, "de", "fr", via="EN") == model.translate(english, "en", "fr")


def test_embeddings_find_translations(model):
    en, de = model.embed(EN, "en"), model.embed([*DE, " "], "de")
    assert de.shape == (21, 32) and not de[-1].any()
    similarity = en @ (de[:-1] / np.linalg.norm(de[:-1], axis=1, keepdims=True)).T
    assert (similarity.argmax(1) == np.arange(20)).mean() >= 0.9
    assert model.embed([], "en").shape == (0, 32)


@pytest.mark.parametrize("system", ["transformer", "shared"])
def test_a_decoder_that_never_ends_gives_bounded_text_without_markers(built, system, caplog):
    engine = open_run(built(system) / "run", "best")
    vocabulary = engine.loaded.tokenizers.of(engine.manifest.decoders["de"])
    decoder = engine.loaded.system.module(engine.manifest.decoders["de"])
    spelled = vocabulary.symbols
    bias = np.zeros(decoder.output_bias.shape)
    bias[[i for i, symbol in enumerate(spelled) if symbol.endswith("@@")]] = 50
    bias[[i for i, symbol in enumerate(spelled) if symbol == "<0x0A>"]] = 100
    bias[[BOS, UNK, *range(vocabulary.first_tag, vocabulary.size)]] = 100
    bias[EOS] = -100
    decoder.output_bias.assign(bias)
    (output,) = Translator(engine).translate(EN[:1], "en", "de")
    assert 0 < len(output) < 500
    assert not set(output) & set("@<▁⁇\n")
    assert "Line 1: the de translation was stopped at its length limit" in caplog.text


def test_a_shared_system_follows_the_target_tag(built):
    model = tfnmt.load(built("shared") / "run")
    for target, references in {"de": DE, "fr": FR}.items():
        words = " ".join(model.translate(EN, "en", target)).split()
        assert np.isin(words, " ".join(references).split()).mean() > 0.8
    assert model.embed(EN, "en").shape == (20, 32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m: m.translate(EN, "cs", "de"),
            "Unknown source language 'cs'. This model has: de, en, fr",
        ),
        (
            lambda m: m.translate(EN, source="en"),
            "No target language was given. This model has: de, en, fr",
        ),
        (lambda m: m.translate(EN, "en", "de", via="cs"), "Unknown"),
        (lambda m: m.embed(EN), "No source language"),
        (lambda m: m.translate("A man.", "en", "de"), "Put it in a list"),
        (lambda m: m.translate(["a", None], "en", "de"), "Line 2 is NoneType"),
        (lambda m: m.translate(["\ud800"], "en", "de"), "surrogate"),
        (lambda m: m.translate(["a" * 1_000_001], "en", "de"), "longer than 1 MB"),
        (lambda m: m.translate(EN, "en", "de", beam=0), "beam 0"),
        (lambda m: m.search(EN, "en", "de", beam=2, n_best=3), "n-best 3 and beam 2"),
        (lambda m: m.score(EN, DE[1:], "en", "de"), "20 sentences but 19"),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises(TfnmtError, match=message):
        call(model)


def test_input_is_read_only_a_window_ahead(model):
    taken = count()
    endless = (UNSEEN[next(taken) % 20].en for _ in repeat(None))
    assert len(list(islice(model.search(endless, "en", "de", batch_size=4), 200))) == 200
    assert next(taken) <= 256


@pytest.fixture
def batches(monkeypatch):
    """The texts of each batch that is worked on."""
    seen, call = [], Work.__call__

    def recording(work, rows):
        if work.method.__name__ != "lengths":
            seen.append([row.text for row in rows])
        return call(work, rows)

    monkeypatch.setattr(Work, "__call__", recording)
    return seen


def test_batches_are_bounded_by_tokens_whatever_their_size(model, batches):
    model.translate(["The man sees a hat."] * 300, "en", "de", beam=16, batch_size=100_000)
    assert sorted(map(len, batches)) == [8, 146, 146]  # 146 rows × 7 tokens × 16 fit in 16,384


@pytest.mark.parametrize(("gpus", "sizes"), [([], [44, 64, 64, 64, 64]), (["a GPU"], [44, 256])])
def test_a_gpu_gets_larger_batches(model, batches, monkeypatch, gpus, sizes):
    monkeypatch.setattr("tfnmt.engines.engine.gpus", lambda: gpus)
    model.translate(["The man sees a hat."] * 300, "en", "de")
    assert sorted(map(len, batches)) == sizes


def test_batches_are_sorted_by_pieces_and_not_by_characters(model, batches):
    known, unknown = "The man sees a hat.", "Qxz jqw zzkq xwqj q"
    assert len(known) == len(unknown)
    model.embed([known, unknown] * 8, "en", batch_size=4)
    assert [len(set(batch)) for batch in batches] == [1] * 4
