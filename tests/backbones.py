"""Tiny backbones with random weights, stored as published ones are."""

import io
import json

import keras_nlp
import numpy as np
import sentencepiece
from safetensors.numpy import save_file

from tests.helpers import PHRASES

LINES = [getattr(phrase, code) for phrase in PHRASES[:1000] for code in ("de", "en", "fr")]
RARE = [chr(0x4E00 + number) for number in range(30)]
CARD = "---\nlanguage: [multilingual, de, en, fr, no]\nlicense: apache-2.0\n---\nA test model.\n"
SHAPE = {"num_layers": 3, "num_heads": 2, "hidden_dim": 24, "intermediate_dim": 16}


def xlm_sentencepiece():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*LINES, *RARE]),
        model_writer=model,
        model_type="bpe",
        vocab_size=400,
        character_coverage=1,
        minloglevel=2,
    )
    return model.getvalue()


def on_hugging_face(folder):
    """A BERT with XLM-RoBERTa's tokenizer, as the multilingual MiniLM is."""
    rng, width, inner = np.random.default_rng(0), 24, 16
    tables = {"word": 402, "position": 40, "token_type": 2}
    stored = {
        f"embeddings.{k}_embeddings.weight": rng.normal(size=(n, width)) for k, n in tables.items()
    }
    stored["embeddings.position_embeddings.weight"] *= 0.3
    dense, norms = {"pooler.dense": (width, width)}, ["embeddings"]
    for layer in (f"encoder.layer.{number}" for number in range(3)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            dense[f"{layer}.attention.{part}"] = width, width
        dense |= {
            f"{layer}.intermediate.dense": (inner, width),
            f"{layer}.output.dense": (width, inner),
        }
        norms += [f"{layer}.attention.output", f"{layer}.output"]
    for name, shape in dense.items():
        stored |= {f"{name}.weight": rng.normal(0, 0.1, shape), f"{name}.bias": np.zeros(shape[0])}
    for name in norms:
        stored |= {
            f"{name}.LayerNorm.weight": np.ones(width),
            f"{name}.LayerNorm.bias": np.zeros(width),
        }
    folder.mkdir()
    save_file({k: v.astype("float32") for k, v in stored.items()}, folder / "model.safetensors")
    config = {
        "model_type": "bert",
        "vocab_size": 402,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "hidden_size": width,
        "intermediate_size": inner,
        "max_position_embeddings": 40,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "sentencepiece.bpe.model").write_bytes(xlm_sentencepiece())
    (folder / "README.md").write_text(CARD)
    return folder


def as_a_preset(folder, kind):
    if kind == "bert":
        words = sorted({word.strip(".?") for line in LINES for word in line.split()} - {""})
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocabulary = list(dict.fromkeys([*special, ".", "?", "##s", *words, *RARE]))
        tokenizer = keras_nlp.models.BertTokenizer(vocabulary, lowercase=False)
        backbone = keras_nlp.models.BertBackbone(len(vocabulary), **SHAPE)
    else:
        tokenizer = keras_nlp.models.XLMRobertaTokenizer(xlm_sentencepiece())
        backbone = keras_nlp.models.XLMRobertaBackbone(402, **SHAPE)
    backbone.save_to_preset(str(folder))
    tokenizer.save_to_preset(str(folder))
    return folder
