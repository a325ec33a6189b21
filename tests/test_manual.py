"""Run the manual's examples and the notebooks."""

import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest

from ntk_spectra.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(sh|python)\n", p.read_text())], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file_name, code in BLOCK.findall(page.read_text()):
        if file_name:
            Path(file_name).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.splitlines():
                with pytest.raises(SystemExit) as stop:
                    main(shlex.split(line)[1:])
                assert stop.value.code == 0, line


def test_links_lead_somewhere():
    for page in PAGES:
        for file_name, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()
        ):
            target = page.parent / file_name if file_name else page
            assert target.exists(), (page.name, file_name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
                assert anchor in anchors, (page.name, anchor)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert "image/png" in path.read_text(), "A notebook is stored with its pictures."
    nbclient.execute(notebook, cwd=tmp_path, timeout=900)
    assert "image/png" in nbformat.writes(notebook)
