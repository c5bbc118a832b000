# SPDX-License-Identifier: GPL-3.0-or-later
"""Generates docs/blocks.md from the blocks' GRC descriptions."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

INTRODUCTION = """# Block reference

`./run docs --update` generates this page from `grc/`. GNU Radio Companion shows the same text in
each block's documentation tab. In Python, the blocks come with `from gnuradio import agilephy`.
"""
ENTRY = re.compile(r"([\w ()/,.-]{1,60}): (.*)", re.DOTALL)


def read_blocks(directory: Path) -> list[dict[str, Any]]:
    """Return the block descriptions in ``directory``, sorted by category and label."""
    blocks = [yaml.safe_load(path.read_text()) for path in directory.glob("*.block.yml")]
    return sorted(blocks, key=lambda block: (block["category"], block["label"]))


def list_ports(block: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the direction and the type of each port of ``block``."""
    for key, direction in (("inputs", "in"), ("outputs", "out")):
        for port in block.get(key, []):
            port_type = "message" if port.get("domain") == "message" else f"{port['dtype']} stream"
            yield port.get("id") or port.get("label", direction), direction, port_type


def _format_table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    lines = [f"| {' | '.join(row)} |" for row in (headings, ("---",) * len(headings), *rows)]
    return [*lines, ""] if rows else []


def _format_block(block: dict[str, Any]) -> list[str]:
    lines = [f"### {block['label']}", ""]
    for paragraph in block["documentation"].split("\n\n"):
        entries = re.sub(r"\n +", " ", paragraph).replace("<", "&lt;").splitlines()
        matches = [ENTRY.fullmatch(entry) for entry in entries]
        if all(matches):
            entries = [f"- **{match[1]}**: {match[2]}" for match in matches if match]
        lines += [*entries, ""]
    parameters = [
        (p.get("label", ""), f"`{p['id']}`", f"`{p['default']}`" if p.get("default") else "")
        for p in block.get("parameters", [])
    ]
    ports = [(f"`{name}`", *rest) for name, *rest in list_ports(block)]
    lines += _format_table(("Parameter", "Id", "Default"), [*parameters])
    return lines + _format_table(("Port", "Direction", "Type"), ports)


def generate_block_reference(directory: Path) -> str:
    """Return the page for the block descriptions in ``directory``."""
    lines = [INTRODUCTION]
    for category, blocks in groupby(read_blocks(directory), lambda block: block["category"]):
        lines += [f"## {category.rpartition('/')[2]}", ""]
        lines += [line for block in blocks for line in _format_block(block)]
    return "\n".join(lines)
