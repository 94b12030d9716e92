"""Translate with an exported encoder and decoder, using TensorFlow and tensorflow-text alone.

echo "Ein Hund rennt." | python export/pair_modules.py exports/multi30k de fr
"""

import json
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the SentencePiece ops)


def load(export: Path, manifest: dict[str, Any], model: str) -> Any:
    versions = manifest["versions"][model]
    newest = max((v for v, space in versions.items() if space == manifest["space"]), key=int)
    return tf.saved_model.load(str(export / model / newest))


def translate(export: Path, source: str, target: str, sentences: list[str]) -> list[str]:
    manifest = json.loads((export / "manifest.json").read_bytes())
    encoder = load(export, manifest, manifest["encoders"][source])
    decoder = load(export, manifest, manifest["decoders"][target])

    def tags(module: Any, **languages: str) -> dict[str, tf.Tensor]:
        """Only some modules are told their languages."""
        inputs = module.signatures["serving_default"].structured_input_signature[1]
        return {
            name: tf.fill([len(sentences)], languages[name]) for name in languages.keys() & inputs
        }

    encoded = encoder.signatures["serving_default"](
        text=tf.constant(sentences), **tags(encoder, source=source, target=target)
    )
    decoded = decoder.signatures["serving_default"](
        states=encoded["states"],
        lengths=encoded["lengths"],
        space=encoded["space"],
        **tags(decoder, target=target),
    )
    for outputs in (encoded, decoded):
        for number, status in enumerate(outputs["status"].numpy(), 1):
            if status != b"ok":
                print(f"Line {number}: {status.decode()}", file=sys.stderr)
    return [text.decode() for text in decoded["text"].numpy()]


if __name__ == "__main__":
    folder, source, target = sys.argv[1:]
    lines = [line.decode() for line in sys.stdin.buffer]
    for translation in translate(Path(folder), source, target, lines) if lines else []:
        print(translation)
