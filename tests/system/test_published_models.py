"""Real published models against transformers. They are downloaded."""

import pytest
import tensorflow as tf
import torch
import transformers

import tfnmt
from tests.helpers import SHARED, needs_shared, small_config
from tfnmt.config.specs import SystemSpec
from tfnmt.engines.opening import open_run
from tfnmt.formats.lines import read_lines
from tfnmt.importers.backbones import from_backbone
from tfnmt.tokenizers.graph import GraphTokenizer
from tfnmt.tokenizers.vocabulary import Vocabulary

pytestmark = pytest.mark.slow

FLORES = SHARED / "corpora/flores200"
PREFIX = "translate English to German: "
MODELS = ["google-t5/t5-small", "google-t5/t5-base", "google/flan-t5-small"]


@needs_shared
@pytest.mark.parametrize("name", MODELS)
def test_ids_are_the_models_own_on_all_of_flores(name):
    lines = [line for path in sorted(FLORES.glob("*.gz")) for line in read_lines(path)]
    expected = transformers.AutoTokenizer.from_pretrained(name)(
        [PREFIX + line for line in lines]
    ).input_ids
    engine = open_run(f"hf://{name}")
    tokens = tfnmt.Translator(engine).tokenize(lines, "en", target="de")
    assert [row[:n].tolist() for row, n in zip(tokens.ids, tokens.lengths, strict=True)] == expected
    encode, framing = (
        engine.loaded.tokenizers.of("encoder").encode,
        engine.loaded.system.spec.modules["encoder"].framing,
    )
    before, after = framing.ids("en", "de", end=1)
    assert [before + encode(line, "en") + after for line in lines] == expected


@needs_shared
@pytest.mark.parametrize("name", MODELS)
def test_scores_are_transformers_on_every_engine(name, tmp_path):
    english, german = (read_lines(FLORES / f"dev.{code}.gz")[:12] for code in ("en", "de"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model, expected = transformers.AutoModelForSeq2SeqLM.from_pretrained(name), []
    for text, translation in zip(english, german, strict=True):
        inputs = tokenizer(PREFIX + text, text_target=translation, return_tensors="pt")
        with torch.no_grad():
            expected.append(-model(**inputs).loss.item() * inputs.labels.shape[1])
    tfnmt.import_hf(name, tmp_path / "run")
    for engine in ("savedmodel", "ctranslate2"):
        tfnmt.export(tmp_path / "run", tmp_path / engine, format=engine, quantization="float32")
    for folder in ("run", "savedmodel", "ctranslate2"):
        found = tfnmt.load(tmp_path / folder).score(english, german, "en", "de")
        assert found == pytest.approx(expected, abs=0.01), folder


@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-multilingual-cased",
        "sentence-transformers/LaBSE",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_a_backbones_ids_are_its_own_tokenizers(name, tmp_path):
    lines = [
        "วันนี้อากาศดีมากและเด็กๆกำลังเล่นอยู่ในสวนสาธารณะใกล้บ้าน",
        "من هر روز به کتاب\u200cخانه می\u200cروم.",
        "Thời tiết hôm nay rất đẹp, bầu trời đầy nắng và ẩm, vẫn ấm.",
        "他说：“你好”，then left (again) for Zürich's café…",
        "a" * 100 + " " + "b" * 101,
    ]
    config = small_config({"model.pretrained.source": name, "model.pretrained.languages": ["en"]})
    ((folder, spec),) = from_backbone(config, SystemSpec(width=32), tmp_path).tokenizers.items()
    found = GraphTokenizer(Vocabulary.read(tmp_path / folder, spec)).encode(
        tf.constant(lines), None
    )
    expected = transformers.AutoTokenizer.from_pretrained(name)(lines, add_special_tokens=False)
    assert found.to_list() == expected.input_ids
