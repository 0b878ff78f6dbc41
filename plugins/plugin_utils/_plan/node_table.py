"""Reads preflight_nodes from a CSV file. Errors never quote a cell: a stray separator can shift a password into it."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

from .._errors import InputError
from . import node_columns
from .node_columns import BMC_KEYS, REQUIRED_KEYS, AmbiguousHeaderError, Heading

_MAX_BYTES = 2 << 20
_MAX_TITLE_ROWS = 20
_SEPARATORS = ",;\t|"
_IP_ADDRESS = re.compile(r"\d\.\d{1,3}\.\d{1,3}\.\d|[0-9a-fA-F]::|(:[0-9a-fA-F]{1,4}){7}")
_QUOTING_ADVICE = "Check its separators, and put a cell that contains one in quotes."


class NodeRow(dict[str, Any]):
    """An entry of preflight_nodes, with its file and line, and the column of each key."""

    location: str
    column_labels: dict[str, str]


def is_path(text: str) -> bool:
    return "\n" not in text.strip() and not re.match(r"\s*[\[{]|\s*- ", text) and ": " not in text


def read_node_table(raw_path: str) -> list[NodeRow]:
    """Return the rows of the CSV file at `raw_path`. Raises InputError."""
    path = os.path.abspath(os.path.expanduser(raw_path.strip()))
    text = _read_text(path)
    for separator in _SEPARATORS:
        records = _parse_records(path, text, separator)
        for line, cells in itertools.islice(records, _MAX_TITLE_ROWS):
            headings = node_columns.parse_headings(cells)
            if node_columns.is_header(headings):
                return _read_rows(path, line, headings, dict(records))
    raise InputError(
        f"preflight_nodes: {path}:1: there is no header row with the columns name, role and ip. "
        "BMC and management network columns are not used for these."
    )


def _read_text(path: str) -> str:
    if not os.path.isfile(path):
        # A row of the table may have been given in place of its path.
        label = "the value" if any(separator in path for separator in _SEPARATORS) else path[:300]
        raise InputError(
            f"preflight_nodes must be a list of {{name, role, ip, mac}} or a CSV file, but {label} is not a file."
        )
    try:
        with open(path, "rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"preflight_nodes: {path}: {error.strerror}.") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"preflight_nodes: {path} is larger than {_MAX_BYTES >> 20} MiB.")
    if b"\0" in content:
        raise InputError(f"preflight_nodes: {path}:1: this is a workbook or UTF-16. Save it as CSV UTF-8.")
    # The columns that are read are ASCII, so invalid UTF-8 in other columns is tolerated.
    return content.decode("utf-8-sig", "replace")


def _parse_records(path: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the cells of each record that is neither empty nor a comment."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(_contains_row(cell, separator) for cell in cells):
                raise InputError(
                    f"preflight_nodes: {path}:{line}: a quote is not closed, so the cell includes the next rows."
                )
            content = "".join(cells).strip()
            if content and (not content.startswith("#") or node_columns.is_header(node_columns.parse_headings(cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"preflight_nodes: {path}:{line}: {error}.") from None


def _contains_row(cell: str, separator: str) -> bool:
    """Return whether a continuation line of `cell` has the separators and the IP address of a row."""
    return any(line.count(separator) > 1 and _IP_ADDRESS.search(line) for line in cell.splitlines()[1:])


def _read_rows(path: str, header_line: int, headings: list[Heading], records: dict[int, list[str]]) -> list[NodeRow]:
    try:
        columns = node_columns.select_columns(headings)
    except AmbiguousHeaderError as error:
        raise InputError(f"preflight_nodes: {path}:{header_line}: {error}") from None
    if not records:
        raise InputError(f"preflight_nodes: {path}:{header_line}: no node follows the header.")
    _reject_shifted_rows(path, headings, columns, records)
    return [_make_row(f"{path}:{line}", cells, columns) for line, cells in records.items()]


def _reject_shifted_rows(
    path: str, headings: list[Heading], columns: dict[str, list[Heading]], records: dict[int, list[str]]
) -> None:
    """Raise InputError for a row whose cells may be shifted in a way that cell validation cannot detect."""
    secret_headings = [heading for heading in headings if heading.is_secret]
    user_headings = [heading for heading in headings if "user" in heading.words]
    secrets = {_get_cell(cells, heading).strip() for cells in records.values() for heading in secret_headings} - {""}
    name_heading = columns["name"][0]
    # Many passwords are valid host names. A role or an address to the right of the name shifts with it, and is invalid.
    is_name_exposed = secret_headings and name_heading.index > max(columns[key][0].index for key in ("role", "ip"))
    for line, cells in records.items():
        label = f"preflight_nodes: {path}:{line}"
        surplus_cells = cells[len(headings) :]
        if "".join(surplus_cells).strip() or (secret_headings and surplus_cells):
            raise InputError(f"{label} has more cells than the header. {_QUOTING_ADVICE}")
        if not is_name_exposed:
            continue
        if len(cells) < len(headings):
            raise InputError(f"{label} has fewer cells than the header. {_QUOTING_ADVICE}")
        are_filled = {bool(cells[heading.index].strip()) for heading in (*user_headings, *secret_headings)}
        if len(are_filled) > 1 or cells[name_heading.index].strip() in secrets:
            raise InputError(f"{label}: a password may have moved into {name_heading.label}. {_QUOTING_ADVICE}")


def _get_cell(cells: list[str], heading: Heading) -> str:
    return cells[heading.index] if heading.index < len(cells) else ""


def _make_row(location: str, cells: list[str], columns: dict[str, list[Heading]]) -> NodeRow:
    values = {key: " ".join(_get_cell(cells, heading) for heading in headings) for key, headings in columns.items()}
    row = NodeRow({key: values[key].strip() for key in (*REQUIRED_KEYS, "mac")})
    row["ip"] = re.sub(r"[;,\s]+", " ", row["ip"])
    row.location = location
    row.column_labels = {key: " or ".join(heading.label for heading in headings) for key, headings in columns.items()}
    if "\ufffd" in values["username"] + values["password"]:
        raise InputError(f"preflight_nodes: {location}: the BMC credentials are not UTF-8. Save the file as CSV UTF-8.")
    if columns["password"] and any(values[key].strip() for key in BMC_KEYS):
        row["bmc"] = {key: values[key] if key == "password" else values[key].strip() for key in BMC_KEYS}
    return row
