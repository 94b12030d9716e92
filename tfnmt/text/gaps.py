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


def fill_gaps(output: str, source: str, target: Habits) -> str | None:
    """None if one cannot be told."""
    if UNKNOWN not in output:
        return output
    if target.added:  # it may not have learned to write those
        target = Habits(language=target.language, readable=target.readable)
    if not target.reads(source):
        output = _WORD_WITH_A_GAP.sub(
            lambda word: _from_the_source(word[0], source, target), output
        )
    for pattern, letter in _SPELLINGS.get(primary(target.language), {}).items():
        if not target.reads(letter):
            output = regex.sub(pattern, letter, output)
    return None if UNKNOWN in output else output
