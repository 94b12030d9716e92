"""The characters that a decoder has no pieces for, put where it wrote its unknown piece."""

import regex

from tfnmt.languages import primary
from tfnmt.text.habits import Habits
from tfnmt.text.symbols import UNKNOWN

# T5 lacks letters of all three of its targets. The letters after a gap nearly always tell which.
_SPELLINGS = {
    "de": {
        r"(?<!\p{L})⁇(?=n[dg]|g|h[nr]|u|r[zgma]|t[hn]|q|m|lt|p|st[he]n?\b|sth|ch|xt)": "Ä",
        r"(?<!\p{L})⁇(?=l|st|s[et]|f|k|d|rt)": "Ö",
    },
    "fr": {
        r"(?<=Isra|No|Micha|Rapha|Jo|Isma)⁇(?=l)|(?<=gu|cano)⁇(?=s?\b)|(?<=Citro)⁇": "ë",
        r"(?<=\p{L}[aoeu])⁇(?=[^\WuU⁇])|(?<=\b[hH]a)⁇": "ï",
        r"(?<!\S)⁇(?= \p{L}| \d)|(?<=^[«\"“(] ?)⁇(?= )": "À",
        r"^⁇(?=u[fv]|il|d)": "Œ",
        r"⁇(?=u[frvdx]|il|d[iè]|tal|tus|sop|cum|no)": "œ",
        r"(?<!\p{L})⁇(?=a\b)": "Ç",
        r"(?<!\p{L})⁇(?=t(?:re|es))": "Ê",
        r"(?<!\p{L})⁇(?=g[eé]|me)": "Â",
        r"(?<!\p{L})⁇(?=les?\b)": "Î",
    },
    "ro": {
        r"(?<!\p{L})⁇(?=[aă]r[aăi]|in[eăuâ]|int|es|iga)": "Ț",
        r"(?<!\p{L})⁇(?=\p{Ll})": "Ș",
    },
}
_LATIN = regex.compile(r"\p{Latin}")
_WORD_WITH_A_GAP = regex.compile(rf"[\p{{L}}\p{{M}}{UNKNOWN}]+")


def _from_the_source(word: str, source: str, habits: Habits) -> str:
    """As in the source's word that has the same letters round its first gap: `Pe⁇as`, `Peña`."""
    while UNKNOWN in word:
        before, _, after = word.partition(UNKNOWN)
        near = regex.escape(before[-2:]), regex.escape(after.partition(UNKNOWN)[0][:1])
        pattern = regex.compile(rf"(?<={near[0]})(\S{{1,4}}?){near[1]}")
        fitting = (match[1] for match in pattern.finditer(source, overlapped=True))
        found = next((run for run in fitting if not any(map(habits.reads, run))), None)
        if found is None or UNKNOWN in found or (not before and not after and found.isalpha()):
            break
        word = before + found + after
    return word


def _with_added_characters(output: str, source: str, target: Habits) -> str | None:
    """A fine-tuned model writes a character that it has gained also where it lacks another one.

    It has seen it only in the new text's words: `Ändern`, and so `Ästerreich`. So a
    character that can be told without the model comes first.
    """
    published = Habits(language=target.language, readable=target.readable)
    if (text := fill_gaps(output, source, published)) is None:
        return None
    for place, written in enumerate(text):
        is_doubtful = _LATIN.match(written) if written.isalpha() else written not in source
        if written in target.added and is_doubtful:
            told = fill_gaps(text[:place] + UNKNOWN + text[place + 1 :], source, published)
            if told and len(told) == len(text) and told[place].isalpha() == written.isalpha():
                text = told
    return text


def fill_gaps(output: str, source: str, target: Habits) -> str | None:
    """None if one cannot be told."""
    if target.added:
        return _with_added_characters(output, source, target)
    if UNKNOWN not in output:
        return output
    if not target.reads(source):
        output = _WORD_WITH_A_GAP.sub(
            lambda word: _from_the_source(word[0], source, target), output
        )
    for pattern, letter in _SPELLINGS.get(primary(target.language), {}).items():
        if not target.reads(letter):
            output = regex.sub(pattern, letter, output)
    return None if UNKNOWN in output else output
