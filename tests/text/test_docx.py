"""Word documents, made and read back by python-docx."""

import io
import shutil
import subprocess
import zipfile

import docx
import pytest

from tests.text.documents import opened, saying, shout, written
from tfnmt import TfnmtError
from tfnmt.formats.base import Note
from tfnmt.text.spans import hide_verbatim

FOOTNOTES = """<w:footnotes xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:footnote w:id="2"><w:p><w:r><w:footnoteRef/></w:r><w:r><w:t>a note</w:t></w:r></w:p></w:footnote>
</w:footnotes>"""


@pytest.fixture(scope="module")
def content():
    document = docx.Document()
    document.add_heading("a title")
    paragraph = document.add_paragraph("some pl")
    paragraph.add_run("ain and ")
    paragraph.add_run("bold").bold = True
    paragraph.add_run(" text\twith a tab")
    document.add_table(1, 1).cell(0, 0).text = "a cell"
    document.sections[0].header.paragraphs[0].text = "a header"
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def with_member(content, name, text):
    with zipfile.ZipFile(saved := io.BytesIO(content), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return saved.getvalue()


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_runs_tables_headers_and_footnotes(content):
    found = written("a.docx", with_member(content, "word/footnotes.xml", FOOTNOTES))
    document = docx.Document(io.BytesIO(found))
    title, paragraph = document.paragraphs
    assert (title.text, title.style.name) == ("A TITLE", "Heading 1")
    assert paragraph.text == "SOME PLAIN AND BOLD TEXT\tWITH A TAB"
    assert [run.text for run in paragraph.runs if run.bold] == ["BOLD"]
    assert document.tables[0].cell(0, 0).text == "A CELL"
    assert document.sections[0].header.paragraphs[0].text == "A HEADER"
    notes = members(found)["word/footnotes.xml"]
    assert b"A NOTE" in notes and b"footnoteRef" in notes


def test_a_model_that_copies_changes_nothing(content):
    assert members(written("a.docx", content, hide_verbatim)) == members(content)


def test_a_translation_stays_text(content):
    found = written("a.docx", content, saying("</w:t> & \x01"))
    assert docx.Document(io.BytesIO(found)).paragraphs[0].text == "</w:t> & a title"


def test_an_archive_that_unpacks_too_far_is_refused(content):
    with pytest.raises(TfnmtError, match="unpacks to over"):
        written("a.docx", with_member(content, "word/media/a.bin", bytes(20_000_000)))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_it_with_its_flagged_paragraphs(content, tmp_path):
    file = opened("a.docx", content)
    segments = file.document.segments
    notes = [Note(flags=["loop"])] * len(segments)
    (tmp_path / "a.docx").write_bytes(file.write(list(map(shout, segments)), notes))
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    subprocess.run(["soffice", profile, "--convert-to", "html", "a.docx"], cwd=tmp_path, check=True)
    page = " ".join((tmp_path / "a.html").read_text().split())
    assert "<b>BOLD</b>" in page and "A CELL" in page and "#fff2cc" in page
