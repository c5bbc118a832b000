# SPDX-License-Identifier: GPL-3.0-or-later
"""The generated reference pages are current, and cover every port."""

import re

import pytest

from block_reference import generate_block_reference, list_ports, read_blocks
from command_reference import generate_command_reference, list_help_texts
from support.paths import ROOT

REMEDY = "run ./run docs --update"


def test_block_reference_is_current():
    assert (ROOT / "docs/blocks.md").read_text() == generate_block_reference(ROOT / "grc"), REMEDY


def test_every_port_is_documented():
    undocumented = [
        (block["id"], name)
        for block in read_blocks(ROOT / "grc")
        for name, _, _ in list_ports(block)
        if not re.search(rf"^[\w, ]*\b{name}\b[\w, ()]*:", block["documentation"], re.MULTILINE)
    ]
    assert undocumented == []


def test_command_reference_has_current_help_texts():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name, text in list_help_texts() if text not in page] == [], REMEDY


@pytest.mark.slow
def test_command_reference_has_current_json_keys():
    assert (ROOT / "docs/commands.md").read_text() == generate_command_reference(), REMEDY
