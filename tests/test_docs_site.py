"""The manual's site builds, and the outputs that the manual shows are true."""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
SESSION = re.compile(r"^```pycon\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SESSION.search(page.read_text())], ids=lambda page: page.name
)
def test_shown_outputs_are_true(page):
    sessions = "\n".join(SESSION.findall(page.read_text()))
    examples = doctest.DocTestParser().get_doctest(sessions, {}, page.name, None, None)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted and not outcome.failed


@pytest.mark.slow
def test_the_site_builds_with_formulas_notebooks_and_every_public_name(tmp_path):
    site = tmp_path / "site"
    options = ["--quiet", "--fail-on-warning", "--conf-dir", "docs/site"]
    subprocess.run([sys.executable, "-m", "sphinx", *options, ".", site], cwd=ROOT, check=True)

    def read(name):
        return BeautifulSoup((site / name).read_text("utf-8"), "html.parser").article

    assert read("index.html").h1.text.startswith("ntk-spectra")
    for page in PAGES:
        article = read(f"docs/{page.stem}.html")
        assert len(article.select("math[display=block]")) == page.read_text().count("$$") / 2
        # The converter passes a command that it does not know through as text.
        assert not any("\\" in formula.text for formula in article.select("math")), page.name
    for notebook in ROOT.glob("notebooks/*.ipynb"):
        assert read(f"notebooks/{notebook.stem}.html").select(".cell_output img"), notebook.name
    for package in ("spectral", "network", "validation"):
        article = read(f"docs/reference/{package}.html")
        for name in importlib.import_module(package).__all__:
            entry = article.find("dt", id=f"{package}.{name}")
            assert entry and entry.find_next_sibling("dd").text.strip(), name
