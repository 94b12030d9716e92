"""Files through a stand-in translation, with no model."""

from tfnmt.formats.base import Opening
from tfnmt.formats.registry import open_document
from tfnmt.text.spans import hide_verbatim


def shout(segment):
    hidden = hide_verbatim(segment)
    return hidden.with_text(hidden.text.upper())


def opened(name, content, source="en", target="de", existing=None):
    content = content if isinstance(content, bytes) else content.encode()
    return open_document(Opening(name, content, source, target, existing and existing.encode()))


def written(name, content, change=shout, target="de", source="en", existing=None):
    file = opened(name, content, source, target, existing)
    return file.write([change(segment) for segment in file.document.segments])


def translated(*arguments, **options):
    return written(*arguments, **options).decode()


def saying(text):
    """A model that writes `text` before each sentence."""
    return lambda segment: segment.with_text(text + segment.text)
