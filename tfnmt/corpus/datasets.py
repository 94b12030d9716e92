"""Data sets that a config can name. `docs/data.md` credits their authors."""

import logging
from collections.abc import Callable
from pathlib import Path

import pooch

from tfnmt.config import CorpusConfig
from tfnmt.corpus.aligned import Corpus
from tfnmt.corpus.downloads import fetch, local_file, unpack
from tfnmt.corpus.reading import read_file, read_sides
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction

log = logging.getLogger(__name__)

MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_SHA256 = {
    "test_2016_flickr.cs.gz": "200a4a74cc9560f051924abb9803be008d1908d77f747e9141aeb86dfd2797f1",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.fr.gz": "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
    "train.cs.gz": "a65adb8b32e3bc664f21ecba7a6e7f6950fd1f405e135f7c312faabdb6255077",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
    "val.cs.gz": "b63226e05c4bd5dd6a42897d74b86a1b9d2c31498252c572b1ea7f7996927fcc",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
}
SETIMES2_URL = "https://object.pouta.csc.fi/OPUS-SETIMES/v2/moses/en-tr.txt.zip"
IWSLT17_ARCHIVE = "2017-01-trnmted.tgz"
IWSLT17_MD5 = "aca701032b1c4411afc4d9fa367796ba"


def _multi30k(config: CorpusConfig, split: str) -> list[Corpus]:
    stem = {"train": "train", "valid": "val", "test": "test_2016_flickr"}[split]
    names = {code: f"{stem}.{code}.gz" for code in config.codes}
    files = {
        code: fetch("multi30k", f"{MULTI30K_URL}/{name}", f"sha256:{MULTI30K_SHA256[name]}")
        for code, name in names.items()
    }
    return [Corpus(f"multi30k {stem}", read_sides(files), config.pairs())]


def _wmt16(stem: str, codes: list[str]) -> dict[str, Path]:
    """From the archive that sacreBLEU uses, by its address and checksum."""
    local = {code: path for code in codes if (path := local_file("wmt-en-tr", f"{stem}.{code}"))}
    if len(local) == len(codes):
        return local
    from sacrebleu.dataset import DATASETS

    known = DATASETS["wmt16/dev" if stem == "newsdev2016" else "wmt16"]
    archive = fetch("wmt-en-tr", known.data[0], f"md5:{known.md5[0]}")
    source, reference = (Path(member).name for member in known.langpairs["en-tr"][:2])
    files = unpack("wmt-en-tr", archive, {source, reference})
    return {code: files[source if code == "en" else reference] for code in codes}


def _setimes2(config: CorpusConfig, split: str) -> list[Corpus]:
    if split == "train":
        columns = read_file(fetch("setimes2", SETIMES2_URL, None), config)
        return [Corpus("setimes2", columns, config.pairs())]
    stem = "newsdev2016" if split == "valid" else "newstest2016"
    return [Corpus(stem, read_sides(_wmt16(stem, config.codes)), config.pairs())]


def _iwslt17_files(config: CorpusConfig, names: set[str]) -> dict[str, Path]:
    local = {name: path for name in names if (path := local_file("iwslt17", name))}
    if len(local) == len(names) and not config.file:
        return local
    archive = config.file or local_file("iwslt17", IWSLT17_ARCHIVE)
    if archive is None or not archive.is_file():
        raise TfnmtError(
            f"{archive or IWSLT17_ARCHIVE} was not found, and cannot be downloaded for you. Get it "
            "from wit3.fbk.eu, and give its path as `file:` or put it in $TFNMT_DATA/iwslt17/."
        )
    if pooch.file_hash(str(archive), "md5") != IWSLT17_MD5:
        log.warning("%s is not the published %s: its checksum differs.", archive, IWSLT17_ARCHIVE)
    return unpack("iwslt17", archive, names)


def _iwslt17(config: CorpusConfig, split: str) -> list[Corpus]:
    """Aligned by pair. Training reads a pair once for both ways; each way has its own tests."""
    pattern = {
        "train": "train.tags.{}-{}.{}",
        "valid": "IWSLT17.TED.dev2010.{}-{}.{}.xml",
        "test": "IWSLT17.TED.tst2010.{}-{}.{}.xml",
    }[split]
    groups: dict[Direction, list[Direction]] = {}
    for direction in config.pairs():
        pair = (min(direction), max(direction)) if split == "train" else direction
        groups.setdefault(pair, []).append(direction)
    if not groups:
        raise TfnmtError("iwslt17 needs at least two languages.")
    names = {pair: {code: pattern.format(*pair, code) for code in pair} for pair in groups}
    files = _iwslt17_files(config, {name for sides in names.values() for name in sides.values()})
    return [
        Corpus(f"iwslt17 {split}", read_sides({c: files[n] for c, n in names[pair].items()}), ways)
        for pair, ways in groups.items()
    ]


_DATASETS: dict[str, tuple[Callable[[CorpusConfig, str], list[Corpus]], set[str]]] = {
    "multi30k": (_multi30k, {"cs", "de", "en", "fr"}),
    "setimes2": (_setimes2, {"en", "tr"}),
    "iwslt17": (_iwslt17, {"de", "en", "it", "nl", "ro"}),
}


def read_dataset(name: str, config: CorpusConfig, split: str) -> list[Corpus]:
    reader, languages = _DATASETS[name]
    if unknown := sorted(set(config.codes) - languages):
        raise TfnmtError(
            f"{name} has no {', '.join(unknown)}. It has {', '.join(sorted(languages))}."
        )
    return reader(config, split)
