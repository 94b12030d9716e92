"""Known data sets, with stand-in files on a loopback server."""

import gzip
import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sacrebleu.dataset import DATASETS

from tests.helpers import SHARED, needs_shared, text_of
from tests.text.test_formats import BOTH, DE, EN, opus, segments, tags
from tfnmt import TfnmtError
from tfnmt.config import CorpusConfig
from tfnmt.corpus import datasets, downloads
from tfnmt.corpus.splits import read_corpora


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The folder that every download address now points into."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("TFNMT_DATA", raising=False)
    monkeypatch.setattr(downloads, "cache_folder", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr(datasets, "MULTI30K_URL", url)
    monkeypatch.setattr(datasets, "SETIMES2_URL", f"{url}/en-tr.txt.zip")
    for name in ("wmt16", "wmt16/dev"):
        monkeypatch.setattr(DATASETS[name], "data", [f"{url}/news.tgz"])
    yield folder
    server.shutdown()
    server.server_close()


def read(name, languages, split, **more):
    return read_corpora(CorpusConfig(dataset=name, languages=languages, **more), split)


def tar(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


def test_a_download_shows_progress_and_is_made_once(served, monkeypatch, capsys):
    for code, lines in BOTH.items():
        content = gzip.compress("\n".join(lines).encode())
        (served / f"val.{code}.gz").write_bytes(content)
        monkeypatch.setitem(
            datasets.MULTI30K_SHA256, f"val.{code}.gz", hashlib.sha256(content).hexdigest()
        )
    assert text_of(read("multi30k", ["en", "de"], "valid")[0]) == BOTH
    assert "100%" in capsys.readouterr().err
    for path in served.iterdir():
        path.unlink()
    config = CorpusConfig(dataset="multi30k", languages=["en", "de"], split="valid")
    assert text_of(read_corpora(config, "test")[0]) == BOTH


def test_a_wrong_checksum_is_refused_and_not_kept(served, tmp_path):
    (served / "val.en.gz").write_bytes(gzip.compress(b"other text\n"))
    with pytest.raises(TfnmtError, match="does not match the known hash"):
        read("multi30k", ["en"], "valid")
    assert not list((tmp_path / "cache/multi30k").iterdir())


def test_a_failed_download_says_how_to_work_offline():
    with pytest.raises(TfnmtError, match=r"(?s)404.*TFNMT_DATA"):
        read("multi30k", ["en"], "train")


def test_local_files_come_first_even_unpacked(tmp_path, monkeypatch):
    (tmp_path / "multi30k").mkdir()
    (tmp_path / "multi30k/train.en").write_text("\n".join(EN))
    monkeypatch.setenv("TFNMT_DATA", str(tmp_path))
    assert text_of(read("multi30k", ["en"], "train")[0]) == {"en": EN}
    with pytest.raises(TfnmtError, match=r"has no tr\. It has cs, de, en, fr"):
        read("multi30k", ["en", "tr"], "train")


@pytest.mark.parametrize(("split", "known"), [("valid", "wmt16/dev"), ("test", "wmt16")])
def test_setimes2_with_wmt16(served, monkeypatch, split, known):
    (served / "en-tr.txt.zip").write_bytes(opus(en=EN, tr=DE))
    source, reference = DATASETS[known].langpairs["en-tr"]
    news = tar({source: segments(EN).encode(), reference: segments(DE).encode()})
    (served / "news.tgz").write_bytes(news)
    monkeypatch.setattr(DATASETS[known], "md5", [hashlib.md5(news).hexdigest()])
    for one in ("train", split):
        assert text_of(read("setimes2", ["en", "tr"], one)[0]) == {"en": EN, "tr": DE}


def test_iwslt17_from_the_users_archive(tmp_path, caplog):
    inner = {f"x/train.tags.de-en.{code}": tags(lines).encode() for code, lines in BOTH.items()}
    for code, lines in BOTH.items():
        inner[f"x/IWSLT17.TED.dev2010.en-de.{code}.xml"] = segments(lines).encode()
    archive = tmp_path / "download.tgz"
    archive.write_bytes(tar({"texts/x/all.tgz": tar(inner)}))
    (train,) = read("iwslt17", ["en", "de"], "train", file=archive)
    (valid,) = read("iwslt17", ["en", "de"], "valid", file=archive, directions=["en-de"])
    assert text_of(train) == text_of(valid) == BOTH
    assert (len(train.directions), valid.directions) == (2, [("en", "de")])
    assert "checksum differs" in caplog.text
    with pytest.raises(TfnmtError, match=r"does not hold IWSLT17\.TED\.tst2010"):
        read("iwslt17", ["en", "de"], "test", file=archive)
    with pytest.raises(TfnmtError, match=r"wit3\.fbk\.eu"):
        read("iwslt17", ["en", "de"], "train")


@needs_shared
def test_the_real_files(monkeypatch):
    monkeypatch.setenv("TFNMT_DATA", str(SHARED / "corpora"))
    for name, checksum in datasets.MULTI30K_SHA256.items():
        assert (
            hashlib.sha256((SHARED / "corpora/multi30k" / name).read_bytes()).hexdigest()
            == checksum
        )
    (train,) = read("multi30k", ["en", "de"], "train")
    assert len(train) == 29_000
    assert "\t" in text_of(train)["de"][7365]
    assert [len(read("setimes2", ["en", "tr"], s)[0]) for s in ("valid", "test")] == [1001, 3000]
    assert len(read("iwslt17", ["en", "de", "nl", "it", "ro"], "valid")) == 20
