"""Translates with every pair of an export through `tf.compat.v1` sessions, without tfnmt.

Like TF Serving's loader, and unlike `tf.saved_model.load`, a session fails on a variable that
was not saved. Usage: v1_session.py EXPORT < sentences-by-language.json
"""

import json
import sys
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401


def load(folder):
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
    signature = graph.signature_def["serving_default"]

    def call(**values):
        feeds = {tensor.name: values[name] for name, tensor in signature.inputs.items()}
        return session.run({name: t.name for name, t in signature.outputs.items()}, feeds)

    return call


if __name__ == "__main__":
    export, sentences = Path(sys.argv[1]), json.load(sys.stdin)
    manifest = json.loads((export / "manifest.json").read_text())
    models = {
        name: load(export / name / min(versions)) for name, versions in manifest["versions"].items()
    }
    results = {}
    for source in sentences.keys() & manifest["encoders"]:
        encoder = manifest["encoders"][source]
        for target, decoder in manifest["decoders"].items():
            rows = len(sentences[source])
            tags = {"source": [source] * rows, "target": [target] * rows}
            encoded = models[encoder](text=sentences[source], **tags)
            texts = models[decoder](**encoded, **tags)["text"]
            results[f"{source}->{target}"] = [text.decode() for text in texts]
    assert "tfnmt" not in sys.modules
    json.dump(results, sys.stdout)
