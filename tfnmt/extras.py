"""Libraries that only some commands need."""

from importlib.util import find_spec

from tfnmt.errors import TfnmtError

_MODULES = {
    "report": ["jinja2", "matplotlib", "umap"],
    "serve": [
        "fastapi",
        "fastapi_offline",
        "python_multipart",
        "uvicorn",
        "prometheus_client",
        "sentencex",
    ],
}


def lacking(extra: str) -> str | None:
    """What to tell the user, unless the extra is installed."""
    if all(map(find_spec, _MODULES[extra])):
        return None
    return f"`tfnmt {extra}` needs more libraries. In tfnmt's folder, run: pip install '.[{extra}]'"


def require(extra: str) -> None:
    if advice := lacking(extra):
        raise TfnmtError(advice)
