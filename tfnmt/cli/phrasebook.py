"""English, German, French and Dutch sentences from templates.

The words and templates are model-written. They exercise the toolkit; they are no benchmark.
"""

import random
from itertools import product
from typing import NamedTuple


class Phrase(NamedTuple):
    en: str
    de: str
    fr: str
    nl: str


class Noun(NamedTuple):
    words: Phrase
    de_gender: str
    fr_gender: str


class Colour(NamedTuple):
    words: Phrase
    fr_feminine: str


SUBJECTS = [
    Phrase("the man", "der Mann", "l'homme", "de man"),
    Phrase("the woman", "die Frau", "la femme", "de vrouw"),
    Phrase("the child", "das Kind", "l'enfant", "het kind"),
    Phrase("the doctor", "der Arzt", "le médecin", "de dokter"),
    Phrase("my brother", "mein Bruder", "mon frère", "mijn broer"),
    Phrase("my sister", "meine Schwester", "ma sœur", "mijn zus"),
    Phrase("our neighbour", "unser Nachbar", "notre voisin", "onze buurman"),
]
VERBS = [
    Phrase("buy", "kauft", "achète", "koopt"),
    Phrase("sell", "verkauft", "vend", "verkoopt"),
    Phrase("see", "sieht", "voit", "ziet"),
    Phrase("find", "findet", "trouve", "vindt"),
    Phrase("draw", "zeichnet", "dessine", "tekent"),
    Phrase("repair", "repariert", "répare", "repareert"),
]
NOUNS = [
    Noun(Phrase("car", "Auto", "voiture", "auto"), "n", "f"),
    Noun(Phrase("bicycle", "Fahrrad", "vélo", "fiets"), "n", "m"),
    Noun(Phrase("table", "Tisch", "table", "tafel"), "m", "f"),
    Noun(Phrase("chair", "Stuhl", "chaise", "stoel"), "m", "f"),
    Noun(Phrase("boat", "Boot", "bateau", "boot"), "n", "m"),
    Noun(Phrase("hat", "Hut", "chapeau", "hoed"), "m", "m"),
    Noun(Phrase("lamp", "Lampe", "lampe", "lamp"), "f", "f"),
    Noun(Phrase("bag", "Tasche", "sac", "tas"), "f", "m"),
]
COLOURS = [
    Colour(Phrase("red", "rot", "rouge", "rode"), "rouge"),
    Colour(Phrase("green", "grün", "vert", "groene"), "verte"),
    Colour(Phrase("blue", "blau", "bleu", "blauwe"), "bleue"),
    Colour(Phrase("black", "schwarz", "noir", "zwarte"), "noire"),
    Colour(Phrase("white", "weiß", "blanc", "witte"), "blanche"),
]
CIRCUMSTANCES = [
    Phrase("", "", "", ""),
    Phrase("today", "heute", "aujourd'hui", "vandaag"),
    Phrase("in town", "in der Stadt", "en ville", "in de stad"),
    Phrase("at the market", "auf dem Markt", "au marché", "op de markt"),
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
        f"een {colour.words.nl} {noun.words.nl}",  # no noun here is neuter in Dutch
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
            _joined("?", verb.nl, who.nl, where.nl, what.nl),
        )
    return Phrase(
        _joined(".", who.en, f"{verb.en}s", what.en, where.en),
        _joined(".", who.de, verb.de, where.de, what.de),
        _joined(".", who.fr, verb.fr, what.fr, where.fr),
        _joined(".", who.nl, verb.nl, where.nl, what.nl),
    )


def phrasebook() -> list[Phrase]:
    """Every combination once, in a fixed random order."""
    things = [_thing(noun, colour) for noun, colour in product(NOUNS, COLOURS)]
    parts = product(SUBJECTS, VERBS, things, CIRCUMSTANCES, (False, True))
    sentences = [_sentence(*choice) for choice in parts]
    random.Random(0).shuffle(sentences)
    return sentences
