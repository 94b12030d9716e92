"""A run's modules for CTranslate2, with no export and no TensorFlow."""

from collections.abc import Callable

from tfnmt.config import SearchConfig
from tfnmt.engines.ctranslate.stored import Arrays
from tfnmt.engines.engine import Shortlists
from tfnmt.engines.manifest import Manifest, manifest_of
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.collection import Pretokenizer, Tokenizers


def obstacles(run: Run) -> list[str]:
    """What keeps CTranslate2 from running it."""
    system, found = run.record.system, []
    for name in system.translating:
        module = system.modules[name]
        if module.type != "transformer":
            found.append(f"{name} is of the type {module.type}")
        elif module.bridge:
            found.append(f"{name} has a bridge")
    return found


def require_convertible(run: Run) -> None:
    if found := obstacles(run):
        raise TfnmtError(
            f"{run.path} cannot be converted for CTranslate2, which takes Transformers "
            f"with nothing between them: {'; '.join(found)}."
        )


class RunModule:
    def __init__(
        self, run: Run, name: str, tokenizers: Tokenizers, read: Callable[[str], Arrays]
    ) -> None:
        """`read` gives the weights of a module."""
        self.spec, self.vocabulary = run.record.system.modules[name], tokenizers.of(name)
        self._name, self._tokenizers, self._read = name, tokenizers, read
        self.shortlists: Shortlists = {}

    def habits(self, language: str) -> Habits:
        return self._tokenizers.habits(language)

    def pretokenizer(self, language: str) -> Pretokenizer:
        return self._tokenizers.pretokenizer(self.spec.tokenizer, language)

    def arrays(self) -> Arrays:
        """Without the spare rows."""
        tables = "/embeddings", "/output", "/output_bias"
        return {
            path: array[: self.vocabulary.size] if path.endswith(tables) else array
            for path, array in self._read(self._name).items()
        }


def modules_of(run: Run, read: Callable[[str], Arrays]) -> Callable[[str], RunModule]:
    """Gives a module by its name. `read` gives its weights."""
    tokenizers = Tokenizers(run.path / VOCABULARIES, run.record.system)
    return lambda name: RunModule(run, name, tokenizers, read)


def int8_manifest(run: Run, space: str, search: SearchConfig) -> Manifest:
    manifest = manifest_of(run, space, search)
    manifest.engine, manifest.quantization = "ctranslate2", "int8"
    return manifest
