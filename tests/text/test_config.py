import pytest

from tests.helpers import ROOT, small_config
from tfnmt import TfnmtError
from tfnmt.config import Config, parse_assignment, read_settings, resolve
from tfnmt.config.defaults import Tuning, fine_tuning_defaults
from tfnmt.config.loading import resolve_for_the_text

DATA = "data:\n  train:\n    - files: {en: a.en, de: a.de}\n"


@pytest.fixture
def load(tmp_path):
    def load(text=DATA, *assignments):
        path = tmp_path / "config.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return resolve(read_settings(path, dict(map(parse_assignment, assignments))))

    return load


def test_paths_start_at_the_config_and_every_direction_is_trained(load, tmp_path):
    (corpus,) = load().data.train
    assert corpus.files == {"en": tmp_path / "a.en", "de": tmp_path / "a.de"}
    assert corpus.pairs() == [("en", "de"), ("de", "en")]


def test_norwegian_regions_and_capitals_are_languages(load):
    text = "data: {train: [{files: {no: a, pt_br: b, EN: c}, directions: [NO-pt-BR, en -> no]}]}"
    (corpus,) = load(text).data.train
    assert corpus.codes == ["no", "pt-BR", "en"]
    assert corpus.pairs() == [("no", "pt-BR"), ("en", "no")]


def test_set_takes_yaml_values_and_reaches_into_lists(load):
    config = load(
        DATA + "train:\n",
        "train.learning_rate=1e-4",
        "train.patience=null",
        "train.xla=no",
        "objective.distance=none",
        "data.train.0.directions=[de-en]",
    )
    assert (config.train.learning_rate, config.train.patience, config.train.xla) == (
        1e-4,
        None,
        False,
    )
    assert not config.objective.aligns
    assert config.data.train[0].pairs() == [("de", "en")]


@pytest.mark.parametrize(
    ("tokens", "given", "expected"),
    [
        (1e6, {}, ("tiny", 2500, 250)),
        (5e6, {}, ("tiny", 4900, 490)),
        (30e6, {}, ("fast", 14_700, 1470)),
        (30e6, {"train.batch_tokens": 1000, "train.accumulate": 3}, ("fast", 10_000, 1000)),
        (30e6, {"train.steps": 70}, ("fast", 70, 7)),
        (30e6, {"model.size": "tiny"}, ("tiny", 29_300, 2930)),
        (30e6, {"model.size": "small"}, ("small", 30_000, 3000)),
        (30e6, {"model.transformer.decoder_layers": 1}, ("tiny", 29_300, 2930)),
        (150e6, {}, ("small", 36_700, 3670)),
        (1e9, {}, ("base", 122_100, 4000)),
    ],
)
def test_the_size_and_the_steps_follow_the_text(tmp_path, tokens, given, expected):
    (tmp_path / "config.yaml").write_text(DATA)
    config = resolve_for_the_text(read_settings(tmp_path / "config.yaml", given), tokens)
    assert (config.model.size, config.train.steps, config.train.warmup_steps) == expected


def test_presets_and_derived_defaults_yield_to_given_keys(load):
    base = load(DATA, "model.size=base", "model.transformer.heads=16", "train.steps=1000")
    assert (base.model.width, base.model.transformer.heads, base.train.warmup_steps) == (
        512,
        16,
        100,
    )
    assert load(DATA, "model.architecture=gru", "model.gru.state=100").model.width == 200
    assert load(DATA, "model.architecture=gru", "model.width=50").model.width == 50
    assert load(DATA, "objective.distance=correlation").objective.distance_weight == 1


@pytest.mark.parametrize("size", ["small", "base"])
def test_a_wider_preset_has_a_rate_that_is_lower_in_proportion(load, size):
    tiny, wider = load(DATA), load(DATA, f"model.size={size}")
    expected = tiny.train.learning_rate * tiny.model.width / wider.model.width
    assert wider.train.learning_rate == pytest.approx(expected)


def test_a_gru_has_the_buckets_of_any_model(load):
    assert load(DATA, "model.architecture=gru").train.buckets == load(DATA).train.buckets


@pytest.mark.parametrize(
    ("assignment", "tied", "share"),
    [
        ("train.steps=5", True, 0.05),
        ("train.tied=false", False, 1),
        ("objective.reconstruction=copying", False, 1),
        ("model.encoders.de=gru", True, 1),
    ],
)
def test_only_modules_that_are_all_tied_denoise_seldom(load, assignment, tied, share):
    config = load(DATA, assignment)
    assert (config.train.tied, config.objective.reconstruction_share) == (tied, share)


@pytest.mark.parametrize(
    ("steps", "tied", "start"),
    [(500, True, 300), (2500, True, 2100), (8000, True, 7000), (8000, False, 4800)],
)
def test_tied_modules_get_synthetic_text_only_near_the_end(load, steps, tied, start):
    objective = load(DATA, f"train.steps={steps}", f"train.tied={tied}").objective
    assert (objective.synthesis_start, objective.synthesis_every) == (start, steps - start)


def test_a_config_saved_on_windows_reads_the_same(load):
    assert load(b"\xef\xbb\xbf" + DATA.replace("\n", "\r\n").encode()) == load()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.stpes=5", "unknown key train.stpes. Did you mean train.steps?"),
        ("model.heads=2", "Did you mean model.transformer.heads?"),
        ("data.train.0.flies={}", "Did you mean data.train.0.files?"),
        ("train.steps=many", "train.steps: should be a valid integer"),
        ("train.steps=0", "train.steps: should be greater than 0"),
        ("train.learning_rate=nan", "finite"),
        ("train=5", "train: expected keys and values"),
        ("model.architecture=lstm", "'transformer' or 'gru'"),
        ("model.width=30", "multiple of model.transformer.heads"),
        ("text.language_coding=true", "needs model.sharing: shared"),
        ("model.encoders.fr=gru", "fr, which is not in data.train"),
        ("data.train.0.directions=[en-fr]", "its directions: en->de, de->en"),
        ("data.train.0.files={en: a, EN: b}", "names en twice"),
        ("data.train.0.files={../x: a}", "not a language code"),
        ("data.train.0.dataset=multi30k", "needs one of"),
        ("data.train.3.file=x", "no such place"),
        ("train.steps", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(load, assignment, message):
    with pytest.raises(TfnmtError) as error:
        load(DATA, assignment)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "train: {steps: 1}\ntrain: {seed: 2}\n", "train is set twice"),
        (DATA + "\ttrain: {}", "line 4"),
        ("", "must hold sections"),
        (b"# caf\xe9\n", "UTF-8"),
    ],
)
def test_bad_yaml_is_named(load, text, message):
    with pytest.raises(TfnmtError, match=message):
        load(text)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/**/*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_are_valid(path):
    assert resolve(read_settings(path)).data.train


def test_the_examples_show_keys_at_their_defaults_and_one_shows_them_all(load):
    settings = read_settings(ROOT / "configs/all-keys.yaml")
    empty_mappings = {"model.encoders", "model.decoders", "model.options"}
    assert set(settings.given()) == set(Config.dotted_keys()) - empty_mappings
    for one in (settings, read_settings(ROOT / "configs/example.yaml")):
        assert resolve(one).model_dump(exclude={"data"}) == load().model_dump(exclude={"data"})


def test_fine_tuning_follows_the_parent_and_the_amount_of_text():
    def recipe(rows, weights=77e6, scale=0.5, width=512):
        config = small_config({"model.width": width})
        found = fine_tuning_defaults(config, (), Tuning(rows, weights, scale, False))
        return {key.partition(".")[2]: value for key, value in found.items()}

    few, some, many = map(recipe, (30, 32_000, 1_000_000))
    assert few["steps"] < some["steps"] < many["steps"]
    assert few["rehearsal_share"] > some["rehearsal_share"]
    assert many["steps"] * many["accumulate"] * many["batch_tokens"] > 1e7
    assert (few["learning_rate"], some["learning_rate"]) == (5e-4, 1e-3)
    assert recipe(30, scale=0.1)["learning_rate"] == 1e-4
    assert recipe(30, scale=0.1, width=128)["learning_rate"] == 4e-4
    assert recipe(32_000, weights=2e6)["steps"] > 2 * some["steps"]
