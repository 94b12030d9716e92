import random

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
from sacremoses import MosesTruecaser

from tests.helpers import PHRASES, small_config, write_lines
from tests.systems import learned_tokenizers
from tfnmt import TfnmtError
from tfnmt.config.modules import shared_framing
from tfnmt.config.specs import UNK, Framing
from tfnmt.text.cleaning import clean
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.framing import framed, frames_for
from tfnmt.tokenizers.graph import GraphTokenizer, clean_in_graph
from tfnmt.tokenizers.learning import distinct_sample
from tfnmt.tokenizers.moses import Moses, adopt_truecaser, start_folder
from tfnmt.tokenizers.vocabulary import Vocabulary

LOOKALIKES = ["</s>", "<s>", "<unk>", "UNK", "eos", "@de", "@en@x", "a@@ b", "@@", "x | y &amp;"]
CODED = {"model.sharing": "shared", "text.language_coding": True}
TOKENIZED = {"text.kind": "moses", "text.tokenize": False, "text.truecase": False}


def learn(folder, settings=None, more=()):
    texts = {code: [getattr(p, code) for p in PHRASES[:500]] + [*more] for code in ("de", "en")}
    return learned_tokenizers(folder, small_config(settings), texts)


def name_of(tokenizers, language):
    return "_shared" if (tokenizers.folder / "_shared").exists() else language


def tokenizer_of(tokenizers, language):
    return tokenizers[name_of(tokenizers, language)]


def encode(tokenizers, language, sentences):
    """The ids of all sentences end to end, and the number in each."""
    name = name_of(tokenizers, language)
    prepared = list(map(tokenizers.pretokenizer(name, language).prepare, sentences))
    chunks = tokenizers.graph(name).encode_corpus(prepared, language)
    ids, counts = map(np.concatenate, zip(*chunks, strict=True))
    assert ids.tolist() == [i for text in prepared for i in tokenizers[name].encode(text, language)]
    return ids, counts


def round_trip(tokenizers, language, sentences):
    ids = tf.RaggedTensor.from_row_lengths(*encode(tokenizers, language, sentences))
    texts = tokenizers.graph(name_of(tokenizers, language)).decode(ids).numpy()
    in_python = map(tokenizer_of(tokenizers, language).decode, ids.to_list())
    assert [text.decode() for text in texts] == list(in_python)
    pretokenizer = tokenizers.pretokenizer(name_of(tokenizers, language), language)
    return [pretokenizer.restore(text.decode()) for text in texts]


def test_python_and_the_graph_clean_alike():
    rng = random.Random(0)
    alphabet = "ab \t\r\n\x00\x0c\x1f\x85\xa0\u0308\u2003\u200b\u2028\u3000\ufeff日"
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(8))) for _ in range(1000)]
    assert [t.decode() for t in clean_in_graph(tf.constant(texts)).numpy()] == list(
        map(clean, texts)
    )


@pytest.mark.parametrize("settings", [{}, CODED], ids=["own", "coded"])
def test_sentencepiece_gives_any_text_back(tmp_path, settings):
    sentences = ["“Go!” she said.", "İstanbul ILIK", "ş ș", "日本 🙂", "a\tb", "ﬁ ½ …", *LOOKALIKES]
    assert round_trip(learn(tmp_path, settings), "en", sentences) == sentences


@pytest.mark.parametrize("options", [{"split_by_whitespace": False}, {"add_dummy_prefix": False}])
def test_a_corpus_is_cut_in_whole_sentences_if_a_word_alone_would_differ(tmp_path, options):
    sentences = [phrase.en for phrase in PHRASES[:200]]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_prefix=str(tmp_path / "sentencepiece"),
        model_type="bpe",
        vocab_size=100,
        **options,
    )
    vocabulary = Vocabulary(tmp_path, learn(tmp_path)["en"].spec)
    ((ids, _),) = GraphTokenizer(vocabulary).encode_corpus(sentences, "en")
    assert ids.tolist() == [i for text in sentences for i in vocabulary.encode(text, "en")]


def test_the_graph_tokenises_as_sentencepiece_does(tmp_path):
    tokenizers = learn(tmp_path)
    processor = sentencepiece.SentencePieceProcessor(str(tmp_path / "de/sentencepiece.model"))
    sentence = "Meine Schwester quält 日本."
    assert encode(tokenizers, "de", [sentence])[0].tolist() == processor.encode(sentence)


@pytest.mark.parametrize(
    "settings",
    [{}, CODED, {"text.kind": "moses"}, TOKENIZED | CODED, TOKENIZED | {"text.truecase": True}],
    ids=["sentencepiece", "coded", "moses", "tokenized-coded", "tokenized-truecased"],
)
def test_text_never_yields_a_control_id(tmp_path, settings):
    sentences = [f"The {word} table" for word in LOOKALIKES]
    tokenizers = learn(tmp_path, settings, sentences * 30)
    ids, _ = encode(tokenizers, "en", sentences)
    assert ids.min() > UNK and ids.max() < tokenizer_of(tokenizers, "en").first_tag
    unspaced = [text.replace(" ", "") for text in round_trip(tokenizers, "en", sentences)]
    assert unspaced == [text.replace(" ", "") for text in sentences]


def test_a_small_corpus_gets_the_vocabulary_that_it_supports(tmp_path, caplog):
    size = learn(tmp_path, {"text.vocabulary_size": 4000})["en"].size
    size -= len(RESERVED)
    assert f"en supports {size} pieces, not 4000" in caplog.text
    with pytest.raises(TfnmtError, match=r"text\.vocabulary_size is 100, .* Raise it"):
        learn(tmp_path, {"text.vocabulary_size": 100})


def test_moses_tokenises_truecases_segments_and_undoes_it_all(tmp_path):
    tokenizers = learn(tmp_path, {"text.kind": "moses"}, ['He said: "It\'s A & B", (twice).'])
    assert (
        tokenizers.pretokenizer("en", "en").prepare("The man sees a hat.") == "the man sees a hat ."
    )
    assert (
        tokenizers.pretokenizer("de", "de").prepare("Der Mann sieht Autos.")
        == "der Mann sieht A@@ u@@ t@@ o@@ s ."
    )
    sentences = ['The doctor said: "It\'s A & B", (twice).', "Does the madman sell chains?"]
    assert round_trip(tokenizers, "en", sentences) == sentences


def test_truecasing_equals_that_of_sacremoses(tmp_path):
    model = write_lines(
        tmp_path / "model", ["the (9/10) The (1)", "Paris (5/5)", "US (3/5) us (2)"]
    )
    start_folder(tmp_path / "en", "en", tokenize=True, truecase=True)
    adopt_truecaser(tmp_path / "en", model)
    ours, theirs = Moses(tmp_path / "en"), MosesTruecaser(str(model))
    words = ["the", "The", "THE", "paris", "us", "Us", "New", ".", ":", ",", "(", "&quot;", "!"]
    rng = random.Random(0)
    for _ in range(300):
        tokens = rng.choices(words, k=6)
        assert ours.truecase(tokens) == theirs.truecase(" ".join(tokens), use_known=True)
    assert ours.truecase(["<b>", "The", "a|B", "THE"]) == ["<b>", "The", "a|B", "the"]


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "“Go!” she said."),
        ("en", "It’s the dogs’ ‘bed’ (“here”)."),
        ("fr", "Il parle à l’enfant qu’il aime aujourd’hui."),
        ("de", "Er sagt „Nein“, und geht."),
        ("fr", "Il voit l'\ue008enfant\ue00e et\ue009 \ue000 chiens\ue00f."),
    ],
)
def test_moses_gives_curly_quotes_and_tags_their_spacing_back(tmp_path, language, sentence):
    moses = start_folder(tmp_path, language, tokenize=True, truecase=False)
    assert moses.restore(moses.prepare(sentence)) == sentence


@pytest.mark.parametrize("joint", [True, False])
def test_bpe_is_joint_or_separate(tmp_path, joint):
    learn(tmp_path, {"text.kind": "moses", "text.joint_bpe": joint})
    en, de = ((tmp_path / code / "bpe.codes").read_text() for code in ("en", "de"))
    assert (en == de) == joint


def test_tokenized_text_stays_as_it_is(tmp_path):
    sentences = ["the man 's hat , red .", "a@@ b @@ c@ @"]
    assert round_trip(learn(tmp_path, TOKENIZED, sentences * 9), "en", sentences) == sentences


def test_without_merges_the_commonest_words_are_the_vocabulary(tmp_path):
    tokenizers = learn(
        tmp_path, TOKENIZED | {"text.merges": 0, "text.vocabulary_size": 20, "text.spans": False}
    )
    assert tokenizer_of(tokenizers, "en").size == 20
    ids, _ = encode(tokenizers, "en", ["a unheard"])
    assert ids.tolist() == [UNK + 1, UNK]


def test_language_coding_parts_words_but_not_punctuation(tmp_path):
    tokenizers = learn(tmp_path, {"text.kind": "moses"} | CODED)
    (en, _), (de, _) = (encode(tokenizers, code, ["in ."]) for code in ("en", "de"))
    assert (en == de).tolist() == [False, True]
    vocabulary = tokenizer_of(tokenizers, "de")
    german = vocabulary.index("de")
    limited, free = (vocabulary.allowed(own_symbols_only=x)[german] for x in (True, False))
    assert limited[[*de, en[0]]].tolist() == [True, True, False]
    assert free[en[0]]
    assert not free[vocabulary.first_tag :].any()


def framed_rows(framing, sources, targets):
    frames = frames_for(framing, 0, tf.constant(sources), tf.constant(targets))
    ids, lengths = framed(
        tf.constant([[5, 6, 0], [7, 0, 0], [0, 0, 0]]), tf.constant([3, 2, 0]), frames
    )
    return [row[:length].tolist() for row, length in zip(ids.numpy(), lengths.numpy(), strict=True)]


@pytest.mark.parametrize(
    ("where", "expected"),
    [("start", [[90, 5, 6, 0], [91, 7, 0], []]), ("both", [[90, 5, 6, 90, 0], [91, 7, 91, 0], []])],
)
def test_target_forcing(where, expected):
    config = small_config({"model.sharing": "shared", "text.target_forcing": where})
    framing = shared_framing(config, "encoder", ["de", "en"], 92)
    assert framed_rows(framing, [1, 0, 0], [0, 1, 0]) == expected


def test_frames_may_differ_in_length_and_follow_either_language():
    framing = Framing(
        languages=["de", "en"], before={"en->de": [1, 2, 3], "*->en": [4]}, after={"de->*": [0, 9]}
    )
    assert framed_rows(framing, [1, 0, 0], [0, 1, 0]) == [[1, 2, 3, 5, 6, 0], [4, 7, 0, 9], []]
    assert framed_rows(framing, [1, 1, 0], [1, 0, 0]) == [[4, 5, 6, 0], [1, 2, 3, 7, 0], []]


def test_a_sample_has_distinct_sentences_from_the_whole_text_however_often_they_come():
    assert distinct_sample(["b", "", "a", "b"], 2) == ["b", "a"]
    lines = [f"line {number}" for number in range(10_000)]
    sample = distinct_sample(lines, 1000)
    assert 700 < len(sample) <= 1000
    assert 0.4 < np.mean([int(line.split()[1]) < 5000 for line in sample]) < 0.6
    assert distinct_sample(lines[:10] * 50 + lines, 1000) == sample
