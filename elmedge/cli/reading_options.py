"""The argument DATA, and the options that say how its files are read."""

import os
from typing import Any

import click

from elmedge.cli.options import COUNT, TEXT, bundle, under
from elmedge.data.formats.edge_impulse import is_export
from elmedge.data.formats.options import NAME_PARTS, ReadOptions
from elmedge.data.formats.source import data_files


def _open_folders(context: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """With --label-from, a folder stands for the data files in and below it. An export lists its files itself."""

    def files(path: str) -> list[str]:
        if not context.params.get("label_from") or not os.path.isdir(path) or is_export(path):
            return [path]
        if not (data := data_files(path)):
            raise click.BadParameter(f"the folder {path} has no data files.")
        return data

    return tuple(file for path in paths for file in files(path))


data_argument = click.argument(
    "data", nargs=-1, required=True, type=click.Path(allow_dash=True), callback=_open_folders
)


def _read_options(delimiter: str | None, bad_rows: str, **settings: Any) -> ReadOptions:
    words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    delimiter = words.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one character, or the word tab or space, not {delimiter!r}.")
    if (source := settings["label_from"]) not in (None, *NAME_PARTS) and not os.path.isfile(source):
        raise ValueError(f"--label-from takes file, folder, prefix or a table's path, and there is no file {source}.")
    if settings["no_header"] and settings["header_rows"]:
        raise ValueError("Give --no-header or --header-rows, not both.")
    try:
        "".encode(settings["encoding"] or "utf-8")
    except (LookupError, UnicodeError):
        raise ValueError(f"--encoding {settings['encoding']!r} is not known. Try utf-16 or cp1252.") from None
    missing = tuple(dict.fromkeys(marker.strip() for marker in settings.pop("missing") if marker.strip()))
    learns = click.get_current_context().command.name in ("train", "compare", "update")
    settings["part"] = "training" if learns else "testing"
    return ReadOptions(delimiter=delimiter, missing=missing, skip_bad_rows=bad_rows == "skip", **settings)


reading_options = bundle(
    "reading",
    _read_options,
    under(
        "Reading files",
        click.option(
            "--delimiter", type=TEXT, metavar="CHAR", help="Between cells: a character, tab or space. [default: found]"
        ),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. [default: found]"),
        click.option("--day-first/--month-first", default=None, help="In dates like 03/04/2024. [default: found]"),
        click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252. [default: UTF-8]"),
        click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Lines above the header."),
        click.option("--header-rows", type=COUNT, metavar="N", help="Rows of header; the first has the names."),
        click.option("--no-header", is_flag=True, help="There is no header: call the columns column1, column2..."),
        click.option("--sheet", type=TEXT, metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
        click.option("--missing", type=TEXT, multiple=True, metavar="TEXT", help="A cell that means no value: -999."),
        click.option(
            "--bad-rows",
            type=click.Choice(["stop", "skip"]),
            default="stop",
            help="At a damaged row: stop, or skip and count it. [default: stop]",
        ),
        click.option(
            "--label-from",
            metavar="file|folder|prefix|TABLE",
            is_eager=True,
            help="Label each file with its name up to the first dot (1.5hp stays), its folder's, its name up to the "
            "first _, - or dot, or from a table of file names, whose column of labels --target names.",
        ),
        click.option("--chunk-rows", type=COUNT, metavar="N", help="Stream the data, about N rows at a time."),
    ),
)
"""Passes `reading: ReadOptions`."""
