"""CSV, TSV and xlsx files as numbered rows of text, and back."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import date, datetime, time
from itertools import chain, islice, zip_longest
from typing import IO, Any

from langchain_pokemqa.edits.rows import field_named
from langchain_pokemqa.errors import InputError

MAX_UNPACKED_BYTES = 1_000_000_000
_MAX_CELL_LENGTH = 32_767
_ROWS_ABOVE_HEADER = 50
_NO_HEADER = "it has no header row; name the columns subject, relation and object, or statement."

Line = tuple[str, list[str]]
"""Where a row is, and its cells."""
Row = tuple[str, dict[str, Any] | InputError]
"""Where a row is, and its values by heading or what is wrong with it."""

# A leading apostrophe keeps a spreadsheet from running a cell. Text that already looks guarded
# is guarded again, so that reading can always take one off.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def read_delimited(text: str, usual_delimiter: str) -> Iterator[Row]:
    """The delimiter is the one that yields the best header."""

    def header_quality(delimiter: str) -> int:
        rows = csv.reader(io.StringIO(text[:200_000], newline=""), delimiter=delimiter)
        best = 0
        with suppress(csv.Error):
            for cells in islice(rows, _ROWS_ABOVE_HEADER):
                best = max(best, len(_fields(cells)))
        return best

    delimiter = max((usual_delimiter, ",", ";", "\t", "|"), key=header_quality)
    rows = _under_header(_delimited_lines(text, delimiter))
    if rows is None:
        raise InputError(_NO_HEADER)
    return rows


def _delimited_lines(text: str, delimiter: str) -> Iterator[Line]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield f"line {line}", [_unguarded(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line}: {error}. A value with a quotation mark must be in quotation marks, "
            "with its own doubled."
        ) from None


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_delimited(rows: Iterable[Sequence[str]], file: IO[bytes], delimiter: str) -> None:
    # Without a byte-order mark, Excel garbles accents.
    stream = io.TextIOWrapper(file, "utf-8-sig", newline="")
    writer = csv.writer(stream, delimiter=delimiter)
    writer.writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows)
    stream.detach()


def read_workbook(content: bytes) -> Iterator[Row]:
    """The rows of every visible sheet that has a header."""
    from openpyxl import load_workbook

    has_table = False
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes; split it.")
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        with closing(workbook):
            for sheet in workbook.worksheets:
                if sheet.sheet_state == "visible" and (rows := _under_header(_sheet_lines(sheet))):
                    has_table = True
                    yield from rows
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"it cannot be read as an xlsx workbook ({error}).") from error
    if not has_table:
        raise InputError(_NO_HEADER)


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        where = f"sheet {sheet.title!r}, row {number}"
        if broken := [cell.value for cell in cells if cell.data_type == "e"]:
            raise InputError(f"{where}: a cell holds the error {broken[0]}.")
        yield where, [_shown(cell.value, cell.number_format or "") for cell in cells]


def _shown(value: object, number_format: str) -> str:
    """A cell as the person saw it, short of rounding: 01067 and 15%, not 1067 and 0.15."""
    from openpyxl.utils.escape import unescape

    match value:
        case None:
            return ""
        case str():
            return unescape(value)
        case bool():
            return str(value).upper()
        case int() | float() if number_format.endswith("%"):
            return f"{value * 100:.15g}%"
        case int() | float():
            text = str(value) if isinstance(value, int) else f"{value:.15g}"
            if digits := re.fullmatch(r"(0+)(?:\.(0+))?", number_format):
                padded = f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
                return padded if float(padded) == value else text
            return text
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
    return str(value)


def write_workbook(rows: Iterable[Sequence[str]], file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    escaped = [
        [_NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text) for text in row]
        for row in rows
    ]
    if any(len(text) > _MAX_CELL_LENGTH for row in escaped for text in row):
        raise InputError("A value is too long for a spreadsheet's cell; export to JSON instead.")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Edits")
    for row in escaped:
        cells = [WriteOnlyCell(sheet, text) if text else None for text in row]
        for cell in filter(None, cells):
            cell.data_type, cell.number_format = "s", "@"  # Text, even if it starts with "=".
        sheet.append(cells)
    workbook.save(file)


def _fields(cells: Sequence[str]) -> set[str]:
    return set(filter(None, map(field_named, cells)))


def _under_header(lines: Iterator[Line]) -> Iterator[Row] | None:
    """The header is the early row that names the most fields; what is above it is a title."""
    top = list(islice(lines, _ROWS_ABOVE_HEADER))
    if not top:
        return None
    position = max(range(len(top)), key=lambda index: len(_fields(top[index][1])))
    where, header = top[position]
    fields = _fields(header)
    missing = [name for name in ("subject", "relation", "object") if name not in fields]
    if "statement" not in fields and len(missing) > 1:
        return None
    if "statement" not in fields and missing:
        raise InputError(f"{where}: the header has no column {missing[0]!r}.")
    names = [field_named(heading) or heading.strip() for heading in header if heading.strip()]
    if len(set(names)) < len(names):
        raise InputError(f"{where}: the header names a column twice.")
    return (
        (where, _by_heading(header, cells))
        for where, cells in chain(top[position + 1 :], lines)
        if cells != header and any(cell.strip() for cell in cells)
    )


def _by_heading(header: Sequence[str], cells: Sequence[str]) -> dict[str, Any] | InputError:
    pairs = list(zip_longest(header, cells, fillvalue=""))
    if strays := [cell for heading, cell in pairs if cell.strip() and not heading.strip()]:
        return InputError(
            f"{strays[0]!r:.60} is under no heading; name its column, "
            "or quote the value that contains the delimiter."
        )
    return dict(pairs)
