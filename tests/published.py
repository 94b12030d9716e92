"""Tiny random models of each published family, made and saved by transformers itself."""

import io
import json

import sentencepiece
import torch
import transformers
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from tests.helpers import PHRASES

LINES = [getattr(phrase, code) for phrase in PHRASES[:600] for code in ("de", "en", "fr")]
_PREFIXES = {
    f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
    for code, name in (("de", "German"), ("fr", "French"))
}
_T5 = {"d_model": 24, "d_kv": 5, "d_ff": 20, "num_layers": 2, "num_heads": 3}
_T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
_BART = {"d_model": 24, "encoder_layers": 2, "decoder_layers": 1, "max_position_embeddings": 200}
_BART |= {"encoder_ffn_dim": 20, "decoder_ffn_dim": 28, "scale_embedding": True}
_BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 3}


def _cutter(path, kind="unigram", lines=LINES, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "translate English to German: French"]),
        model_writer=model,
        model_type=kind,
        vocab_size=420 if options.get("byte_fallback") else 160,
        character_coverage=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(len(processor))))


def _t5(folder, kind=transformers.T5Config, **options):
    _cutter(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder)
    options |= {"task_specific_params": _PREFIXES, "decoder_start_token_id": 0}
    return tokenizer, kind(**_T5, vocab_size=len(tokenizer) + 7, **options)


def _madlad(folder):
    """Its ids begin with the unknown piece, and its tags are pieces."""
    tags = ["<2de>", "<2en>", "<2fr>", "<2zh_Hant>", "<2translate>"]
    pieces = _cutter(folder / "spiece.model", user_defined_symbols=tags, byte_fallback=True)
    ids = {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    return None, transformers.T5Config(**_T5, vocab_size=len(pieces), **ids, **options)


def _nllb(folder):
    _cutter(folder / "sentencepiece.bpe.model", "bpe")
    tokenizer = transformers.NllbTokenizer.from_pretrained(
        folder, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES
    )
    return tokenizer, transformers.M2M100Config(**_BART, vocab_size=len(tokenizer) + 2)


def _m2m(folder):
    pieces = _cutter(folder / "sentencepiece.bpe.model", "bpe")
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[3:])]
    (folder / "vocab.json").write_text(json.dumps({one: i for i, one in enumerate(symbols)}))
    tokenizer = transformers.M2M100Tokenizer.from_pretrained(folder)
    return tokenizer, transformers.M2M100Config(**_BART, vocab_size=len(symbols) + 108)


def _mbart(folder):
    _cutter(folder / "sentencepiece.bpe.model")
    tokenizer = transformers.MBart50Tokenizer.from_pretrained(folder)
    config = transformers.MBartConfig(**_BART, vocab_size=len(tokenizer), decoder_start_token_id=2)
    return tokenizer, config


def _marian(folder):
    pieces = _cutter(folder / "source.spm")[3:] + _cutter(folder / "target.spm", "bpe")[3:]
    tags = [">>deu<<", ">>fra<<", ">>por<<", ">>pob<<"]
    symbols = ["</s>", "<unk>", *sorted({*pieces}), *tags, "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({one: i for i, one in enumerate(symbols)}))
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder, source_lang="en")
    ids = dict.fromkeys(["pad_token_id", "decoder_start_token_id"], len(symbols) - 1)
    options = {"activation_function": "swish", "eos_token_id": 0, "forced_eos_token_id": 0}
    return tokenizer, transformers.MarianConfig(**_BART, vocab_size=len(symbols), **ids, **options)


_GATED = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
FAMILIES = {
    "t5": _t5,
    "flan": lambda folder: _t5(folder, num_decoder_layers=3, **_GATED),
    "mt5": lambda folder: _t5(folder, transformers.MT5Config, **_GATED),
    "madlad": _madlad,
    "nllb": _nllb,
    "m2m": _m2m,
    "mbart": _mbart,
    "marian": _marian,
}
_CODES = {
    "nllb": {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn"},
    "mbart": {"en": "en_XX", "de": "de_DE", "fr": "fr_XX"},
    "m2m": {"en": "en", "de": "de", "fr": "fr"},
}


class Reference:
    """A model in `folder`, and what transformers computes with it."""

    def __init__(self, family, folder):
        folder.mkdir(parents=True)
        torch.manual_seed(0)
        self.family, self.folder = family, folder
        self.tokenizer, config = FAMILIES[family](folder)
        self.model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
        if family in ("flan", "mt5", "madlad"):
            self.model.lm_head.weight = torch.nn.Parameter(self.model.lm_head.weight.clone())
        for name, weight in self.model.state_dict().items():  # gains of 1 would hide mistakes
            if not (family == "marian" and "embed_positions" in name):
                weight.normal_("norm" in name and "weight" in name, 0.3)
        self.model.save_pretrained(folder)
        if self.tokenizer:
            self.tokenizer.save_pretrained(folder)

    def ids(self, text, translation, target):
        """What the encoder reads, what the decoder is made to write, and what it is to write."""
        if self.family == "madlad":
            cutter = sentencepiece.SentencePieceProcessor(str(self.folder / "spiece.model"))
            return [*cutter.encode(f"<2{target}> {text}"), 2], [], [*cutter.encode(translation), 2]
        if codes := _CODES.get(self.family):
            self.tokenizer.src_lang, self.tokenizer.tgt_lang = codes["en"], codes[target]
        elif self.family == "marian":
            text = f">>{ {'de': 'deu', 'fr': 'fra'}[target] }<< {text}"
        else:
            text = _PREFIXES[f"translation_en_to_{target}"]["prefix"] + text
        found, forced = self.tokenizer(text, text_target=translation), 1 if codes else 0
        return found["input_ids"], found["labels"][:forced], found["labels"][forced:]

    @torch.no_grad()
    def log_probs(self, source, written):
        previous = [self.model.config.decoder_start_token_id, *written]
        output = self.model(torch.tensor([source]), decoder_input_ids=torch.tensor([previous]))
        return output.logits[0].log_softmax(-1).numpy()

    def score(self, text, translation, target):
        source, forced, ids = self.ids(text, translation, target)
        rows = self.log_probs(source, forced + ids)[len(forced) :]
        return float(sum(rows[place, index] for place, index in enumerate(ids)))
