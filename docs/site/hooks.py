"""What the site needs beyond Sphinx's settings."""

import importlib
import re
import shutil
import sys
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.writers.html5 import HTML5Translator

_SECTION = re.compile(r"^### (.*)\n\n((?:\|.*\n)+)", re.MULTILINE)
_LINK_IN_A_TABLE = re.compile(r"^\| \[(.*?)\]\((.*?)\)", re.MULTILINE)
_TIDIER = {
    r"[~\w.]*ndarray\[tuple\[[^]]*\], [~\w.]*dtype\[[^]]*\]\]": "Array",
    r", _\w+:[^)]*": "",  # Private arguments are left out.
    "<factory>": "...",  # Sphinx cannot parse this default of a dataclass.
}


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the README's tables of pages, so that a page is listed only once."""
    if page != app.config.root_doc:
        return
    for caption, table in _SECTION.findall(source[0]):
        entries = "".join(f"{name} <{path}>\n" for name, path in _LINK_IN_A_TABLE.findall(table))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    """Show the README where browsers and web servers look for a site's first page."""
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def add_aliases(app: Sphinx, page: str, source: list[str]) -> None:
    """Add a package's type aliases, whose docstrings stay in the modules that define them."""
    if not page.startswith("docs/reference/"):
        return
    package = importlib.import_module(Path(page).name)
    # Asking for each name loads the modules of a lazy package.
    names = [name for name in package.__all__ if hasattr(package, name)]
    described = {}
    for module in [name for name in sys.modules if name.startswith(f"{package.__name__}.")]:
        described |= ModuleAnalyzer.for_module(module).find_attr_docs()
    for name in names:
        if lines := described.get(("", name)):
            source[0] += f"\n.. py:data:: {name}\n\n" + "".join(f"   {line}\n" for line in lines)


def tidy_signature(
    app: Sphinx, kind: str, name: str, value: object, options: object, *texts: str | None
) -> tuple[str | None, ...]:
    """Make the changes of `_TIDIER` in a signature and in its return type."""
    for pattern, replacement in _TIDIER.items():
        texts = tuple(text and re.sub(pattern, replacement, text) for text in texts)
    return texts


def escape_formulas(
    app: Sphinx, kind: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    """Keep |x| and `x`² as they are typed, which reStructuredText would take for markup."""
    for number, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            line = re.sub(r"(?<![\w|`])\|(?=[^\s|])", r"\\|", line)
            lines[number] = line.replace("`²", "`\\ ²")


def write_inline_formula(writer: HTML5Translator, node: nodes.math) -> None:
    """Write MathML, which browsers draw with no script and no network."""
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def write_displayed_formula(writer: HTML5Translator, node: nodes.math_block) -> None:
    """Write MathML in a box that scrolls on a narrow screen."""
    writer.body.append(f'<div class="formula">{convert(node.astext(), display="block")}</div>')
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    """Register the hooks."""
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index_page)
    app.connect("source-read", add_aliases)
    app.connect("autodoc-process-docstring", escape_formulas)
    app.connect("autodoc-process-signature", tidy_signature)
    app.add_html_math_renderer(
        "mathml", (write_inline_formula, None), (write_displayed_formula, None)
    )
    app.add_lexer("csv", TextLexer)
