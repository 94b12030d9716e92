"""The symbols that a vocabulary reserves for spans. They are part of an export's contract."""

SPAN_COUNT, TAG_COUNT = 8, 6

# Private-use characters, one piece each: those for spans, then opening tags, then closing tags.
RESERVED = "".join(chr(0xE000 + index) for index in range(SPAN_COUNT + 2 * TAG_COUNT))
SPANS = RESERVED[:SPAN_COUNT]
OPENING = RESERVED[SPAN_COUNT : SPAN_COUNT + TAG_COUNT]
CLOSING = RESERVED[SPAN_COUNT + TAG_COUNT :]

UNKNOWN = "⁇"  # an engine's text has this where a decoder wrote its unknown piece
