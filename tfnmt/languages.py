"""Language codes, and directions between them."""

import re
from collections.abc import Collection

from tfnmt.errors import TfnmtError

Direction = tuple[str, str]

# Codes become folder names and model names, so they hold nothing but letters, digits and hyphens.
_CODE = re.compile(r"[A-Za-z][A-Za-z0-9]{0,15}([-_][A-Za-z0-9]{1,8}){0,3}")


def canonical(code: str) -> str:
    """Spell a code as BCP 47 does: `EN` is `en`, `pt_br` is `pt-BR`, `zh-hans` is `zh-Hans`."""
    if not _CODE.fullmatch(code):
        raise ValueError(f"{code!r} is not a language code such as en, no or pt-BR")
    language, *subtags = re.split("[-_]", code.lower())
    cased = (
        tag.upper() if len(tag) == 2 else tag.title() if len(tag) == 4 else tag for tag in subtags
    )
    return "-".join([language, *cased])


def spellings(code: str, among: Collection[str]) -> list[str]:
    """The members of `among` that are `code`, whatever their case and separator."""
    wanted = code.lower().replace("_", "-")
    return [other for other in among if other.lower().replace("_", "-") == wanted]


def choose(code: str | None, known: Collection[str], role: str) -> str:
    """The one of a model's languages that `code` names, or an error that lists them."""
    if found := spellings(code or "", known):
        return found[0]
    problem = f"Unknown {role} language {code!r}" if code else f"No {role} language was given"
    raise TfnmtError(f"{problem}. This model has: {', '.join(sorted(known))}.")


def label(direction: Direction) -> str:
    """`de->fr`: how configs, logs and JSON spell a direction."""
    return "->".join(direction)
