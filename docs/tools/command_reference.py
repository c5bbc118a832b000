# SPDX-License-Identifier: GPL-3.0-or-later
"""Generates docs/commands.md from the commands' help texts and from their JSON output."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from agilephy.cli import COMMANDS, make_app
from example_commands import COMMAND_LINES, INPUT_FILES

INTRODUCTION = """# Command reference

`./run docs --update` generates this page. Each command's JSON keys are those of one small run;
`[]` marks the elements of a list. A key's suffix is its unit, such as `_ms`, `_db` or `_mbps`.
"""
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}
HELP_WIDTH = 100


def list_help_texts() -> Iterator[tuple[str, str]]:
    """Yield the name, such as ``cqi train``, and the help text of each subcommand."""
    for name in COMMANDS:
        group: Any = typer.main.get_command(make_app(name))
        command = group.commands[name]
        subcommands = getattr(command, "commands", {"": command})
        for subcommand_name, subcommand in subcommands.items():
            path = f"{name} {subcommand_name}".strip()
            context = subcommand.context_class(
                subcommand, info_name=f"agilephy {path}", terminal_width=HELP_WIDTH
            )
            yield path, subcommand.get_help(context)


def list_json_keys(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path and the JSON type of each scalar in ``value``."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from list_json_keys(member, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for element in value:
            yield from list_json_keys(element, f"{path}[]")
        if not value:
            yield path, "list"
    else:
        yield path, JSON_TYPES[type(value)]


def run_examples(names: list[str]) -> Iterator[tuple[str, Any]]:
    """Yield the JSON output of each example of the subcommands ``names``, with that name."""
    with tempfile.TemporaryDirectory() as directory:
        for file_name, content in INPUT_FILES.items():
            Path(directory, file_name).write_bytes(content)
        for line in COMMAND_LINES:
            for name in (name for name in names if f"{line} ".startswith(f"{name} ")):
                arguments = [sys.executable, "-m", "agilephy", *line.split(), "--json"]
                output = subprocess.check_output(arguments, cwd=directory, text=True)
                decoder = json.JSONDecoder()
                while output := output.lstrip():  # One document, or JSON Lines.
                    document, end_index = decoder.raw_decode(output)
                    yield name, document
                    output = output[end_index:]


def generate_command_reference() -> str:
    """Return the page. It runs every example, which takes about a minute."""
    help_texts = dict(list_help_texts())
    key_types: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name, document in run_examples([k for k, text in help_texts.items() if "--json" in text]):
        for key, json_type in list_json_keys(document):
            key_types[name][key].add(json_type)
    sections = [INTRODUCTION]
    for name, help_text in help_texts.items():
        sections.append(f"## agilephy {name}\n\n```text\n{help_text}\n```\n")
        if rows := [f"| `{k}` | {' or '.join(sorted(v))} |" for k, v in key_types[name].items()]:
            sections.append("\n".join(["| JSON key | Type |", "|---|---|", *rows, ""]))
    return "\n".join(sections)
