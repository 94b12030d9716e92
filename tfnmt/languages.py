"""Language codes, and directions between them."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from tfnmt.errors import TfnmtError

Direction = tuple[str, str]

# Codes become folder names and model names, so they hold nothing but letters, digits and hyphens.
_CODE = re.compile(r"[A-Za-z][A-Za-z0-9]{0,15}([-_][A-Za-z0-9]{1,8}){0,3}")
# Of OPUS-MT, M2M-100 and NLLB-200.
_MODELS_OWN = {"pob": "pt-BR", "ns": "nso", "prs_Arab": "fa-AF", "twi_Latn": "tw"}


def canonical(code: str) -> str:
    """Spell a code as BCP 47 does: `EN` is `en`, `pt_br` is `pt-BR`, `zh-hans` is `zh-Hans`."""
    if not _CODE.fullmatch(code):
        raise ValueError(f"{code!r} is not a language code such as en, no or pt-BR")
    language, *subtags = re.split("[-_]", code.lower())
    cased = (
        tag.upper() if len(tag) == 2 else tag.title() if len(tag) == 4 else tag for tag in subtags
    )
    return "-".join([language, *cased])


def from_locale(name: str) -> str:
    """A code from gettext's name: `sr-Latn` for `sr@latin`, and `de_DE` for `de_DE.UTF-8`."""
    code, _, modifier = name.strip().partition("@")
    script = {"latin": "-Latn", "cyrillic": "-Cyrl"}.get(modifier, "")
    return code.partition(".")[0] + script


def distinct_codes(source: str, target: str) -> Direction:
    """For an imported model, whose two sides each have a tokenizer."""
    try:
        source, target = canonical(source), canonical(target)
    except ValueError as error:
        raise TfnmtError(f"{error}.") from None
    if source == target:
        raise TfnmtError("The two sides have separate vocabularies, so they need different codes.")
    return source, target


def spellings(code: str, among: Collection[str]) -> list[str]:
    """The members of `among` that are `code`, whatever their case and separator."""
    wanted = code.lower().replace("_", "-")
    return [other for other in among if other.lower().replace("_", "-") == wanted]


@lru_cache(maxsize=1024)
def primary(code: str) -> str:
    """The language alone, by its shortest code: `de` for `de-AT`, `deu` and `ger`."""
    language = re.split("[-_]", code.lower())[0]
    return get_global("language_aliases").get(language, language).partition("_")[0]


def is_unspaced(code: str) -> bool:
    """Whether the language puts no space between sentences."""
    return primary(code) in ("ja", "zh", "yue")


@lru_cache(maxsize=1024)
def _script_and_region(code: str) -> tuple[str | None, str | None]:
    """The script is the usual one if the code names none."""
    subtags = canonical(code).split("-")[1:]
    script = next((tag for tag in subtags if len(tag) == 4 and tag.isalpha()), None)
    region = next((tag for tag in subtags if len(tag) == 2 or tag.isdigit()), None)
    likely = get_global("likely_subtags")
    usual = likely.get(f"{primary(code)}_{region}") or likely.get(primary(code))
    return script or (usual.split("_")[1] if usual else None), region


def script_of(code: str) -> str | None:
    return _script_and_region(code)[0]


def ordinary_codes(codes: Iterable[str]) -> dict[str, str]:
    """From the usual code to a model's own: from `en` to `eng_Latn`, and `zh-Hant` to `zho_Hant`.

    Where two would get the same code, such as Akan and Twi, the later keeps its own language.
    """
    found: dict[str, str] = {}
    for code in codes:
        spelled = canonical(_MODELS_OWN.get(code, code))
        language, *subtags = spelled.split("-")
        usual = script_of(language)
        subtags = [tag for tag in subtags if tag != usual]
        choices = ("-".join([one, *subtags]) for one in (primary(language), language))
        found[next((one for one in choices if one not in found), spelled)] = code
    return found


@lru_cache(maxsize=1024)
def locale_of(code: str) -> Locale:
    """Babel's data for the language, or else for English."""
    for one in (code, primary(code)):
        with suppress(ValueError, UnknownLocaleError):
            return Locale.parse(one, sep="-")
    return Locale("en")


def name_of(code: str) -> str:
    """In English, if it has one."""
    with suppress(ValueError, UnknownLocaleError):
        return Locale.parse(code, sep="-").english_name or code
    return code


def matches(code: str, among: Collection[str]) -> list[str]:
    """The members of `among` that `code` may mean: `en-US`, `en-Latn` and `eng` all find `en`.

    Another script is another language. Of several regions, the same one or none is preferred.
    """
    if exact := spellings(code, among):
        return exact
    if not _CODE.fullmatch(code):
        return []
    script, region = _script_and_region(code)
    regions = {
        other: _script_and_region(other)[1]
        for other in among
        if _CODE.fullmatch(other)
        and primary(other) == primary(code)
        and _script_and_region(other)[0] == script
    }
    for wanted in (region, None):
        if found := [other for other in regions if regions[other] == wanted]:
            return found
    return list(regions)


def choose(code: str | None, known: Collection[str], role: str) -> str:
    """The one of a model's languages that `code` names, or an error that lists them."""
    found = matches(code or "", known)
    if len(found) == 1:
        return found[0]
    if found:
        raise TfnmtError(f"The {role} language {code!r} could be {' or '.join(sorted(found))}.")
    problem = f"Unknown {role} language {code!r}" if code else f"No {role} language was given"
    raise TfnmtError(f"{problem}. This model has: {', '.join(sorted(known))}.")


def label(direction: Direction) -> str:
    """`de->fr`: how configs, logs and JSON spell a direction."""
    return "->".join(direction)
