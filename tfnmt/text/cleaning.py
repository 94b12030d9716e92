"""Spaces, control characters, and characters that cannot be seen."""

import re
import unicodedata

import regex

# Both Python and RE2 read these patterns, so that exported graphs clean text exactly as we do.
# A tab is ordinary text inside a sentence.
_BREAKS = " \x00-\x08\n-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_SPACES = f"{_BREAKS}\t\u200b\ufeff"
BREAKS = f"[{_BREAKS}]+"
MARGINS = f"^[{_SPACES}]+|[{_SPACES}]+$"

_breaks = re.compile(BREAKS)
_spaces = "".join(re.findall(f"[{_SPACES}]", "".join(map(chr, range(0x10000)))))

# Joiners and zero-width spaces mean something in Persian, Thai and emoji, and nothing in these.
_ALPHABETS = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"
_INVISIBLE = regex.compile(rf"[\xad\u2060\ufeff]|(?<={_ALPHABETS})[\u200b-\u200f]+")


def clean(sentence: str) -> str:
    """Compose accents, turn each run of spaces and control characters into one space, and trim."""
    sentence = unicodedata.normalize("NFC", sentence)
    if sentence.isprintable() and "  " not in sentence:  # as most are: only plain spaces
        return sentence.strip(" ")
    return _breaks.sub(" ", sentence).strip(_spaces)


def without_invisibles(text: str) -> str:
    """Drop soft hyphens and the like, which would cut a word into pieces that no model knows."""
    return unicodedata.normalize("NFC", text if text.isprintable() else _INVISIBLE.sub("", text))
