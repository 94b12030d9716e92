"""Reading a Nematus model's files, and refusing the variants that our GRU does not compute."""

import json
import re
import zipfile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from tfnmt.errors import TfnmtError

_IGNORED = re.compile(r"history_errs|uidx|zipped_params|adam.*|decoder_c_tt")  # c_tt cancels out
_VARIANT_ARRAYS = {
    "deep transitions": r"_drt_\d",
    "a deep (stacked) encoder or decoder": r"^(encoder|encoder_r|decoder)_\d",
    "source factors": r"^Wemb\d",
    "weight normalisation": r"_wns$",
    "language-model fusion": r"^lm_",
}
# Variants that the arrays' names do not show: the setting, our value of it, the variant's name.
_VARIANT_SETTINGS = [
    ("model_type", "rnn", "a Transformer"),
    ("output_hidden_activation", "tanh", "a readout other than tanh"),
    ("softmax_mixture_size", 1, "a mixture of softmaxes"),
    ("rnn_lexical_model", False, "a lexical model"),
    ("layer_normalization_type", "layernorm", "RMS normalisation"),
    ("factors", 1, "source factors"),
]


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise TfnmtError(f"{path} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise TfnmtError(f"{path} must hold a JSON object.")
    return content


def read_arrays(model: Path) -> dict[str, np.ndarray]:
    if model.exists() and not zipfile.is_zipfile(model):
        raise TfnmtError(
            f"{model} is not a whole .npz file. Nematus's theano_tf_convert.py makes one from a "
            "TensorFlow checkpoint."
        )
    try:
        with np.load(model, allow_pickle=False) as archive:
            return {
                key: archive[key].astype(np.float32)
                for key in archive
                if not _IGNORED.fullmatch(key)
            }
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise TfnmtError(
            f"Cannot read {model}: {getattr(error, 'strerror', None) or error}."
        ) from None


def read_options(model: Path) -> dict[str, Any]:
    """The model's JSON config. `model.iter3000.npz` and the like may share `model.npz.json`."""
    own = model.with_name(f"{model.name}.json")
    for path in (own, model.with_name(f"{model.name.partition('.')[0]}.npz.json")):
        if path.is_file():
            return _read_json(path)
    raise TfnmtError(f"Nematus's config {own} is missing.")


def option(options: dict[str, Any], name: str) -> Any:
    """Theano's name for a setting, or TensorFlow's, which starts with `rnn_`."""
    return options.get(name, options.get(f"rnn_{name}"))


def refuse_variants(model: Path, arrays: dict[str, np.ndarray], options: dict[str, Any]) -> None:
    found = [
        name
        for name, pattern in _VARIANT_ARRAYS.items()
        if any(re.search(pattern, key) for key in arrays)
    ]
    found += [name for key, ours, name in _VARIANT_SETTINGS if options.get(key, ours) != ours]
    recurrent = [arrays[key] for key in ("encoder_U", "decoder_U") if key in arrays]
    if any(matrix.shape[-1] == 4 * matrix.shape[0] for matrix in recurrent):
        found.append("LSTM cells")
    if option(options, "use_dropout") and (options.get("model_version") or 0) < 0.1:
        found.append("dropout that is rescaled at inference (model_version under 0.1)")
    if found:
        raise TfnmtError(
            f"{model} uses {' and '.join(dict.fromkeys(found))}, which tfnmt cannot import."
        )


def read_vocabularies(model: Path, options: dict[str, Any]) -> list[dict[str, int]]:
    """The source's and the target's, from their recorded paths or else from beside the model."""
    recorded = options.get("dictionaries") or []
    if len(recorded) != 2:
        raise TfnmtError(
            f"The config of {model} must list two `dictionaries`, not {len(recorded)}."
        )
    vocabularies = []
    for entry in recorded:
        beside = model.with_name(PureWindowsPath(entry).name)  # splits at either slash
        path = next(filter(Path.is_file, (model.parent / entry, beside)), None)
        if path is None:
            raise TfnmtError(f"The vocabulary {entry} was not found. Put it at {beside}.")
        vocabulary = _read_json(path)
        if not all(isinstance(index, int) for index in vocabulary.values()):
            raise TfnmtError(f"{path} must map each token to a whole number.")
        vocabularies.append(vocabulary)
    return vocabularies
