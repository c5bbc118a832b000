# SPDX-License-Identifier: GPL-3.0-or-later
"""Sphinx's configuration. The pages are plain Markdown; the Sphinx directives are added here."""

import re

from sphinx.application import Sphinx

from agilephy import __version__

project = "gr-agilephy"
release = __version__
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False
root_doc = "README"
include_patterns = ["*.md", "docs", "docs/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
napoleon_use_ivar = True
autodoc_member_order = "bysource"

SECTION = re.compile(r"^### (.+)\n((?:(?!^#).*\n)*)", re.MULTILINE)
LISTED_PAGE = re.compile(r"^\| \[[^]]+\]\(([\w/-]+)\.md\)", re.MULTILINE)
MODULE_HEADING = re.compile(r"^## (agilephy[\w.]*)\n(?:(?!^#).*\n)*", re.MULTILINE)


def add_directives(app: Sphinx, page: str, source: list[str]) -> None:
    """Turn the README's tables into the navigation, and the API page's headings into autodoc."""
    if page == root_doc:
        for caption, table in SECTION.findall(source[0]):
            pages = "\n".join(LISTED_PAGE.findall(table))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"
    elif page == "docs/api":
        directive = "\n```{eval-rst}\n.. automodule:: \\1\n   :members:\n```\n\n"
        source[0] = MODULE_HEADING.sub(r"\g<0>" + directive, source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_directives)
