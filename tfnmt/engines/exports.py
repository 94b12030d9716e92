"""What an export's SavedModels need beside their graphs, in this process or on a server."""

from pathlib import Path

from tfnmt.config.specs import Side
from tfnmt.engines.manifest import MOSES_ASSETS, Manifest, folder_of, read_manifest
from tfnmt.engines.signatures import SignatureEngine
from tfnmt.runtime import Once
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.collection import Pretokenizer, Unchanged, load_moses


class ExportEngine(SignatureEngine):
    """Keeps to the versions that `manifest` names."""

    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.path, self.manifest = path, manifest or read_manifest(path)
        self._moses, self._habits = Once(self._load_moses), Once(self._ask_for_habits)

    def _load_moses(self, key: tuple[str, str]) -> Pretokenizer:
        model, language = key
        return load_moses(folder_of(self.path, self.manifest, model) / MOSES_ASSETS / language)

    def _ask_for_habits(self, key: tuple[str, str]) -> Habits:
        """The model itself has them, so that a client of a server needs only the manifest."""
        model, language = key
        if not self.manifest.has(model, "habits"):
            return Habits(language=language)
        (stored,) = self.call(model, "habits", {"language": [language]})["habits"]
        return Habits.model_validate_json(stored)

    def pretokenizer(self, side: Side, language: str) -> Pretokenizer:
        model = self.manifest.model(side, language)
        return self._moses((model, language)) if self.manifest.has(model, "moses") else Unchanged()

    def habits(self, side: Side, language: str) -> Habits:
        return self._habits((self.manifest.model(side, language), language))

    def warm_up(self) -> None:
        for code in self.manifest.encoders:
            self.pretokenizer("encoder", code)
        for code in self.manifest.decoders:
            self.pretokenizer("decoder", code)
