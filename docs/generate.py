"""Generate the references of settings and commands. Run `python -m docs.generate`."""

import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from typer.main import get_command

from app.cli.main import cli
from app.settings import SETTINGS_GROUP_BY_TITLE

SETTINGS_HEADER = """\
# Settings

<!-- Generated from app/settings.py by `make docs`. Do not edit. -->

Every setting is an environment variable. An empty variable counts as unset, and lists are
comma-separated. An invalid value stops the command with an error that names the variable, and an
unknown `NETCORD_` variable gives a warning.

The database URL, the token, the password, the alert URLs and each API key can be read from a file
instead: append `_FILE` to the name, as in `NETCORD_READ_PASSWORD_FILE=/run/secrets/netcord`.
"""
COMMANDS_HEADER = """\
# Commands

<!-- Generated from the help texts in app/cli by `make docs`. Do not edit. -->

`netcord COMMAND --help` prints the same text. In a checkout, `python -m app` is the same as
`netcord`. Every command reads the [settings](settings.md).
"""
METAVAR_BY_TYPE_NAME = {
    "str": "TEXT",
    "int": "INTEGER",
    "float": "NUMBER",
    "path": "PATH",
    "%Y-%m-%d": "YYYY-MM-DD",
}
BOUND_SYMBOLS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def render_settings() -> str:
    sections = [SETTINGS_HEADER]
    for title, group in SETTINGS_GROUP_BY_TITLE.items():
        rows = (
            (f"`NETCORD_{name.upper()}`", _format_default(field.default), _describe_field(field))
            for name, field in group.model_fields.items()
        )
        sections += [f"## {title}\n", _render_table(("Variable", "Default", "Description"), rows)]
    return "\n".join(sections)


def render_commands() -> str:
    group: Any = get_command(cli)
    summaries = (
        (f"[`{name}`](#netcord-{name})", _get_help(command).partition("\n\n")[0])
        for name, command in group.commands.items()
    )
    sections = [COMMANDS_HEADER, _render_table(("Command", "Purpose"), summaries)]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=name)
        parameters = [parameter for parameter in command.params if not parameter.hidden]
        arguments = [
            _format_syntax(parameter, context)
            for parameter in parameters
            if not _is_option(parameter)
        ]
        options = ["[OPTIONS]"] if any(map(_is_option, parameters)) else []
        usage = " ".join(("netcord", name, *arguments, *options))
        sections += [f"## netcord {name}\n", f"```\n{usage}\n```\n", f"{_get_help(command)}\n"]
        rows = [
            (f"`{_format_syntax(parameter, context)}`", parameter.get_help_record(context)[1])
            for parameter in parameters
        ]
        if rows:
            sections.append(_render_table(("Parameter", "Description"), rows))
    return "\n".join(sections)


def _is_option(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "option")


def _format_syntax(parameter: Any, context: Any) -> str:
    """Return the syntax of an argument or option, such as `[NAME]` or `--tour atp|wta`."""
    if not _is_option(parameter):
        metavar = str(parameter.metavar or parameter.name.upper())
        return metavar if parameter.required else f"[{metavar}]"
    flags = ", ".join((*parameter.opts, *parameter.secondary_opts))
    if parameter.is_flag:
        return flags
    # Typer writes a type as `<int range>` or `<list[atp|wta]>`.
    metavar = parameter.get_help_record(context)[0].partition(" ")[2]
    type_name = re.sub(r"^<(list\[)?| range|\]?>$", "", metavar)
    return f"{flags} {METAVAR_BY_TYPE_NAME.get(type_name, type_name)}"


def _format_default(value: object) -> str:
    """Return the value as written in a variable, or "" if it is empty or computed."""
    match value:
        case bool():
            return f"`{str(value).lower()}`"
        case tuple():
            return _format_default(",".join(value))
        case str() | int() | float() if value != "":
            return f"`{value}`"
    return ""


def _describe_field(field: FieldInfo) -> str:
    bounds = [
        f"{symbol} {getattr(constraint, name)}"
        for name, symbol in BOUND_SYMBOLS.items()
        for constraint in field.metadata
        if getattr(constraint, name, None) is not None
    ]
    return (
        f"{field.description} Must be {' and '.join(bounds)}." if bounds else str(field.description)
    )


def _get_help(command: Any) -> str:
    return inspect.cleandoc(command.help)


def _render_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def render_row(cells: Sequence[str]) -> str:
        escaped_cells = (" ".join(cell.replace("|", "\\|").split()) for cell in cells)
        return f"| {' | '.join(escaped_cells)} |\n"

    return "".join(map(render_row, (header, ["---"] * len(header), *rows)))


RENDERER_BY_FILE_NAME = {"settings.md": render_settings, "commands.md": render_commands}

if __name__ == "__main__":
    for file_name, render in RENDERER_BY_FILE_NAME.items():
        Path(__file__).with_name(file_name).write_text(render(), encoding="utf-8")
