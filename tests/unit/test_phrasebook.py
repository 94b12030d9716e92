from tests.helpers import PHRASES
from tfnmt.cli.demo import CONFIG, write_corpus
from tfnmt.config import read_settings, resolve
from tfnmt.corpus import read_splits


def test_articles_adjectives_and_word_order_agree():
    by_english = {phrase.en: phrase[1:] for phrase in PHRASES}
    assert by_english["Does my sister buy a white table today?"] == (
        "Kauft meine Schwester heute einen weißen Tisch?",
        "Est-ce que ma sœur achète une table blanche aujourd'hui ?",
        "Koopt mijn zus vandaag een witte tafel?",
    )
    assert by_english["The child draws a green boat."] == (
        "Das Kind zeichnet ein grünes Boot.",
        "L'enfant dessine un bateau vert.",
        "Het kind tekent een groene boot.",
    )


def test_the_demo_is_judged_on_unseen_sentences_and_an_untrained_pair(tmp_path):
    write_corpus(tmp_path / "data")
    (tmp_path / "demo.yaml").write_text(CONFIG)
    data = resolve(read_settings(tmp_path / "demo.yaml")).data
    splits = read_splits(data, ["train", "valid", "test"])
    english = [
        line for split in splits.values() for corpus in split for line in corpus.columns["en"]
    ]
    assert len(english) == len(set(english)) == 8300
    assert all("en" in pair for corpus in splits["train"] for pair in corpus.directions)
