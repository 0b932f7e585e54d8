"""`docs/reference/running.md` lists every command, flag and setting."""

import re
from pathlib import Path

import click

from cli.installation import variable_of
from cli.main import main
from settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "reference" / "running.md").read_text()


def commands(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_each_command_is_listed_with_exactly_its_flags():
    real = {
        name: {
            flag
            for parameter in command.params
            for flag in parameter.opts + parameter.secondary_opts
            if "--" in flag
        }
        for name, command in commands(main)
    }
    listed, files = {}, (DOCS / "reference" / "files.md").read_text()
    file_options = " ".join(re.findall(r"^\| (`--[^|]*)", files, re.MULTILINE))
    for name, rest in re.findall(r"^\| `paidonce ((?: ?[a-z][a-z-]*)+)(.*)", MANUAL, re.MULTILINE):
        rest = rest.replace("[FILE OPTIONS]", file_options)
        listed.setdefault(name, set()).update(re.findall(r"(?<![\w-])--[a-z-]+", rest))

    assert listed == real


def test_each_setting_is_listed():
    for name, field in Settings.model_fields.items():
        assert f"`{variable_of(field.validation_alias or name)}`" in MANUAL
