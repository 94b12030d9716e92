"""English, German and French sentences from templates.

The words and templates are model-written. They exercise the toolkit; they are no benchmark.
"""

import random
from itertools import product
from typing import NamedTuple

LANGUAGES = ("en", "de", "fr")


class Phrase(NamedTuple):
    en: str
    de: str
    fr: str


class Noun(NamedTuple):
    words: Phrase
    de_gender: str
    fr_gender: str


class Colour(NamedTuple):
    words: Phrase
    fr_feminine: str


SUBJECTS = [
    Phrase("the man", "der Mann", "l'homme"),
    Phrase("the woman", "die Frau", "la femme"),
    Phrase("the child", "das Kind", "l'enfant"),
    Phrase("the doctor", "der Arzt", "le médecin"),
    Phrase("my brother", "mein Bruder", "mon frère"),
    Phrase("my sister", "meine Schwester", "ma sœur"),
    Phrase("our neighbour", "unser Nachbar", "notre voisin"),
]
VERBS = [
    Phrase("buy", "kauft", "achète"),
    Phrase("sell", "verkauft", "vend"),
    Phrase("see", "sieht", "voit"),
    Phrase("find", "findet", "trouve"),
    Phrase("draw", "zeichnet", "dessine"),
    Phrase("repair", "repariert", "répare"),
]
NOUNS = [
    Noun(Phrase("car", "Auto", "voiture"), "n", "f"),
    Noun(Phrase("bicycle", "Fahrrad", "vélo"), "n", "m"),
    Noun(Phrase("table", "Tisch", "table"), "m", "f"),
    Noun(Phrase("chair", "Stuhl", "chaise"), "m", "f"),
    Noun(Phrase("boat", "Boot", "bateau"), "n", "m"),
    Noun(Phrase("hat", "Hut", "chapeau"), "m", "m"),
    Noun(Phrase("lamp", "Lampe", "lampe"), "f", "f"),
    Noun(Phrase("bag", "Tasche", "sac"), "f", "m"),
]
COLOURS = [
    Colour(Phrase("red", "rot", "rouge"), "rouge"),
    Colour(Phrase("green", "grün", "vert"), "verte"),
    Colour(Phrase("blue", "blau", "bleu"), "bleue"),
    Colour(Phrase("black", "schwarz", "noir"), "noire"),
    Colour(Phrase("white", "weiß", "blanc"), "blanche"),
]
CIRCUMSTANCES = [
    Phrase("", "", ""),
    Phrase("today", "heute", "aujourd'hui"),
    Phrase("in town", "in der Stadt", "en ville"),
    Phrase("at the market", "auf dem Markt", "au marché"),
]

_GERMAN_ACCUSATIVE = {"m": ("einen", "en"), "f": ("eine", "e"), "n": ("ein", "es")}


def _thing(noun: Noun, colour: Colour) -> Phrase:
    article, ending = _GERMAN_ACCUSATIVE[noun.de_gender]
    return Phrase(
        f"a {colour.words.en} {noun.words.en}",
        f"{article} {colour.words.de}{ending} {noun.words.de}",
        f"une {noun.words.fr} {colour.fr_feminine}"
        if noun.fr_gender == "f"
        else f"un {noun.words.fr} {colour.words.fr}",
    )


def _joined(end: str, *words: str) -> str:
    text = " ".join(filter(None, words))
    return text[0].upper() + text[1:] + end


def _sentence(who: Phrase, verb: Phrase, what: Phrase, where: Phrase, question: bool) -> Phrase:
    if question:
        return Phrase(
            _joined("?", "does", who.en, verb.en, what.en, where.en),
            _joined("?", verb.de, who.de, where.de, what.de),
            _joined(" ?", "est-ce que", who.fr, verb.fr, what.fr, where.fr),
        )
    return Phrase(
        _joined(".", who.en, f"{verb.en}s", what.en, where.en),
        _joined(".", who.de, verb.de, where.de, what.de),
        _joined(".", who.fr, verb.fr, what.fr, where.fr),
    )


def phrasebook() -> list[Phrase]:
    """Every combination once, in a fixed random order."""
    things = [_thing(noun, colour) for noun, colour in product(NOUNS, COLOURS)]
    parts = product(SUBJECTS, VERBS, things, CIRCUMSTANCES, (False, True))
    sentences = [_sentence(*choice) for choice in parts]
    random.Random(0).shuffle(sentences)
    return sentences
