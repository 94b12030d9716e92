"""Messages in JSON: i18next's nested keys with their plurals, and a WebExtension's."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import decoded
from tfnmt.formats.keyed import Resource, keyed_format, plural_forms
from tfnmt.formats.records import JSON_LINES
from tfnmt.text.segments import Range, Segment

Place = tuple[str | int, ...]

_PLURAL = re.compile(r"(.+?(_ordinal)?)_(zero|one|two|few|many|other)")
_OF_A_WEB_EXTENSION = re.compile(r"\$[\w@]+\$|\$\d|\$\$+")


def _leaves(node: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(inner, (*place, key))
    else:
        yield place, node


def _with_plurals(node: Any, target: str, forms: dict[Place, Segment], place: Place = ()) -> Any:
    """With a key for each of the target's forms. `forms` gets their segments."""
    if not isinstance(node, dict):
        return node
    new: dict[str, Any] = {}
    for key, value in node.items():
        found = _PLURAL.fullmatch(key)
        stem = found[1] if found else ""
        if (
            not (found and isinstance(value, str) and isinstance(node.get(f"{stem}_other"), str))
            or found[3] == "zero"
        ):
            new[key] = _with_plurals(value, target, forms, (*place, key))
            continue
        names = ("zero", "one", "two", "few", "many", "other")
        given = {
            name: Segment.of([str(node[f"{stem}_{name}"])])
            for name in names
            if f"{stem}_{name}" in node
        }
        if len(given) == 1:  # `button_other` is no plural
            new[key] = value
            continue
        for name, form in plural_forms(
            given, target, "selectordinal" if found[2] else "plural"
        ).items():
            new[f"{stem}_{name}"], forms[(*place, f"{stem}_{name}")] = form.render(), form
    return new


def _web_extension_message(text: str) -> Segment:
    segment = Segment.of([text])
    segment = segment.hide([Range(*m.span()) for m in _OF_A_WEB_EXTENSION.finditer(segment.text)])
    return segment._replace(escape=lambda text: text.replace("$", "$$"))


class Json(Resource):
    def __init__(self, content: bytes, name: str, language: str | None, target: str | None = None):
        self._text, self.encoding = decoded(content, name, language)
        try:
            self._tree = tree = json.loads(self._text)
            json.dumps(tree, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise TfnmtError(f"{name} is not JSON: {error}.") from None
        if not isinstance(tree, dict):
            raise TfnmtError(f"{name} is no object of messages by key.")
        self._name, self._is_changed, forms = name, False, dict[Place, Segment]()
        self._is_extension = all(
            isinstance(one, dict) and "message" in one for one in tree.values()
        ) and (
            all(one.keys() <= {"message", "description", "placeholders"} for one in tree.values())
        )
        if self._is_extension:
            self._places: dict[str, Place] = {key: (key, "message") for key in tree}
            self.messages = {
                key: {"": _web_extension_message(str(tree[key]["message"]))} for key in tree
            }
            return
        if target:
            self._tree = _with_plurals(tree, target, forms)
            self._is_changed = self._tree != tree
        self._places, self.messages = {}, {}
        for place, value in _leaves(self._tree):
            key = ".".join(str(step).replace(".", "\\.") for step in place)
            is_text = isinstance(value, str) and not str(place[0]).startswith(("$", "@"))
            self._places[key] = place
            self.messages[key] = {"": forms.get(place) or Segment.of([value])} if is_text else {}

    def fill(self, key: str, translations: Sequence[Segment], remarks: list[str]) -> None:
        *outer, last = self._places[key]
        node = self._tree
        for step in outer:
            node = node[step]
        for text in (translation.render() for translation in translations):
            self._is_changed |= node[last] != text
            node[last] = text

    def take(self, other: Self, key: str) -> None:
        ours, theirs, place = self._tree, other._tree, other._places[key]
        self._is_changed = True
        for step in place[:1] if other._is_extension else place:
            if type(ours) is not type(theirs):
                raise TfnmtError(
                    f"{self._name} has something else at {key}. Rename or delete that."
                )
            theirs = theirs[step]
            is_last = other._is_extension or not isinstance(theirs, dict | list)
            if isinstance(ours, list):
                ours += [type(theirs)()] * (step == len(ours))
            else:
                ours.setdefault(step, type(theirs)())
            if (
                is_last
                and isinstance(ours[step], dict | list)
                and ours[step]
                and not other._is_extension
            ):
                raise TfnmtError(
                    f"{self._name} has something else at {key}. Rename or delete that."
                )
            if is_last:
                ours[step] = theirs
            ours = ours[step]

    def text(self) -> str:
        """Written anew with the indentation that it had."""
        if not self._is_changed:
            return self._text
        indented = re.search(r'\n([ \t]+)"', self._text)
        indent = indented[1] if indented else None if self._text.count('"') else 2
        text = json.dumps(self._tree, ensure_ascii=False, indent=indent)
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        return text + self._text[len(self._text.rstrip()) :]


# As one `file`, a corpus of this name is JSON Lines.
JSON = keyed_format("json", (".json",), Json)._replace(read_rows=JSON_LINES.read_rows)
