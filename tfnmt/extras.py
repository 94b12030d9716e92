"""Libraries that only some commands need."""

from importlib.util import find_spec

from tfnmt.errors import TfnmtError

_MODULES = {
    "ctranslate2": ["ctranslate2"],
    "grpc": ["grpc", "tensorflow_serving"],
    "parquet": ["pyarrow"],
    "pretrained": ["huggingface_hub", "safetensors"],
    "report": ["jinja2", "matplotlib", "umap"],
    "serve": [
        "fastapi",
        "fastapi_offline",
        "python_multipart",
        "uvicorn",
        "prometheus_client",
    ],
}


def lacking(extra: str, purpose: str = "") -> str | None:
    """What to tell the user, unless the extra is installed."""
    if all(map(find_spec, _MODULES[extra])):
        return None
    purpose = purpose or f"`tfnmt {extra}`"
    return f"{purpose} needs more libraries. In tfnmt's folder, run: pip install '.[{extra}]'"


def require(extra: str, purpose: str = "") -> None:
    if advice := lacking(extra, purpose):
        raise TfnmtError(advice)
