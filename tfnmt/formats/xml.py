"""What the formats share that edit an XML tree."""

import html
import re
from typing import TypeAlias

from lxml import etree

from tfnmt.errors import TfnmtError

Element: TypeAlias = etree._Element

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DECLARATION = re.compile(r"<\?xml[^>]*>\s*")


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("", text), quote=False)


def name_of(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def markup(element: Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)


def _parser() -> etree.XMLParser:
    return etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)


def parse(content: bytes, name: str, *, entities: bool = False) -> Element:
    """Entities are never expanded. Unless the caller keeps `entities`, they are refused."""
    try:
        root = etree.fromstring(content, _parser())
    except etree.XMLSyntaxError as error:
        raise TfnmtError(f"{name}, line {error.lineno}: not well-formed XML: {error.msg}") from None
    for entity in () if entities else root.iter(etree.Entity):
        raise TfnmtError(f"{name}: entities such as {entity.text} are not expanded.")
    return root


def parse_fragment(text: str, namespaces: dict[str | None, str] | None = None) -> Element:
    """An element that holds it."""
    declared = "".join(f' xmlns:{k}="{html.escape(v)}"' for k, v in (namespaces or {}).items() if k)
    return etree.fromstring(
        f'<!DOCTYPE content SYSTEM "none"><content{declared}>{text}</content>', _parser()
    )


def serialized(root: Element, original: str) -> str:
    """With the declaration and the line ends that the file had."""
    text = etree.tostring(root.getroottree(), encoding="unicode")
    text = text.replace("\n", "\r\n") if "\r\n" in original else text
    declaration = _DECLARATION.match(original)
    return (declaration[0] if declaration else "") + text + original[len(original.rstrip()) :]
