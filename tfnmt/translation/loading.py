"""`tfnmt.load` and `tfnmt.connect`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tfnmt.engines.opening import open_engine
from tfnmt.engines.tf_serving import RETRIES, TIMEOUT, ServerEngine, Servers
from tfnmt.importers.published import Model
from tfnmt.translation.translator import Translator


def load(
    path: Model,
    *,
    checkpoint: str | int | None = None,
    length_penalty: float | None = None,
    steer: bool = False,
    ensemble: Sequence[Model] = (),
) -> Translator:
    """Open a run folder or an export folder.

    For a run, `checkpoint` is `best` (the default), `last`, `average` or a step, and
    `length_penalty` replaces `search.length_penalty`. An export has both fixed. With `steer`, a
    run translates untrained pairs with the shift vectors that `probe` has learned for them.
    `ensemble` lists more runs with the same target vocabulary, whose probabilities are averaged in.
    """
    return Translator(open_engine(path, checkpoint, length_penalty, steer=steer, ensemble=ensemble))


def connect(
    export: str | PathLike[str],
    address: str,
    *,
    decoders_at: str | None = None,
    timeout: float = TIMEOUT,
    retries: int = RETRIES,
) -> Translator:
    """Translate with the models of `export` as TF Serving serves them at `address`.

    An address is `HOST:PORT` for gRPC or `http://HOST:PORT` for REST. `decoders_at` is another
    server, for the decoders. Of `export`, only the manifest and any Moses files are read.

    A call to a model is retried up to `retries` times within `timeout` seconds, and then raises
    `Unavailable`. The translator keeps to the versions that the manifest names now.
    """
    return Translator(ServerEngine(Path(export), Servers(address, decoders_at, timeout, retries)))
