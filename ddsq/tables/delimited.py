"""CSV as spreadsheets and people save it: any separator, a title above the header, either decimal mark."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ddsq.errors import InputError
from ddsq.tables.headers import HEAD_LINES, count_words, header_position

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 500_000
MISSING_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "-", "–", "—"]
_FORMULA_START = r"[=+\-@\t\r']"
_ESCAPE = re.compile(f"^'({_FORMULA_START})")
_GROUPING = "' \u00a0\u202f\u2019"


def escaped(text: pd.Series) -> pd.Series:
    """With an apostrophe before whatever a spreadsheet would run. `parse_delimited` takes it off again."""
    return text.mask(text.str.match(_FORMULA_START, na=False), "'" + text)


def decode(content: bytes, source: str) -> str:
    """Raises InputError unless it is UTF-8."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source} is not UTF-8 text (line {line}): save it as UTF-8, which a spreadsheet calls CSV UTF-8"
        ) from None


def parse_delimited(
    content: bytes, source: str, expected: Collection[str], is_text: Callable[[str], bool]
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the lines that do not fit it. Numbers become numbers, except under headers of text."""
    text = decode(content, source)
    if "\0" in text:
        raise InputError(f"{source} holds zero bytes, so it is damaged or not UTF-8 text: save it as UTF-8")
    separator, header, skipped, start = _find_header(text[:SAMPLE_CHARACTERS], expected, source)
    body, uneven = text[start:], list[str]()
    if not body.strip():
        return pd.DataFrame(columns=header), []
    mark = _decimal_mark(body[:SAMPLE_CHARACTERS], separator, source)
    texts = [str(position) for position, name in enumerate(header) if is_text(name)]
    try:
        table = _parse(body, len(header), separator, mark, texts)
    except pa.ArrowInvalid:
        evened, uneven = _even_rows(body, header, separator, skipped)
        table = _parse(evened, len(header), separator, mark, texts)
    columns = [
        _text(column) if name in texts else _numbers(column, mark)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, names=table.column_names).to_pandas().set_axis(header, axis=1), uneven


def _find_header(head: str, expected: Collection[str], source: str) -> tuple[str, list[str], int, int]:
    """The separator, the header's cells, and the lines and characters up to the header's end."""
    lines = list(itertools.islice(io.StringIO(head, newline=""), HEAD_LINES))
    try:
        split = {
            separator: [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
            ]
            for separator in [each for each in SEPARATORS if each in head] or ","
        }
    except csv.Error as error:
        raise InputError(f"{source} is not a CSV table: {error}") from None
    for rows in split.values():
        # A remark, unless it is a first column named `#` or `#threads`.
        rows[:] = [[] if line.startswith("# ") else row for line, row in zip(lines, rows, strict=True)]
    # Words, not cells: a row of decimal commas must not make the comma look like the separator.
    separator = max(split, key=lambda each: max(map(count_words, split[each]), default=0))
    line = header_position(split[separator], expected, source)
    header = [_ESCAPE.sub(r"\1", cell.strip()) for cell in split[separator][line]]
    return separator, header, line + 1, sum(map(len, lines[: line + 1]))


def _decimal_mark(sample: str, separator: str, source: str) -> str:
    edge = '"' if separator == "," else rf'[{separator}\r\n"]'

    def cell(pattern: str) -> re.Match[str] | None:
        return re.search(rf"{edge} {{0,30}}(-?(?:{pattern})) {{0,30}}{edge}", f"\n{sample}\n")

    for mark, other in ((",", r"\."), (r"\.", ",")):
        decimals = (
            rf"[\d{other}{_GROUPING}]+{mark}(?:\d\d?|\d{{4,}})(?:[eE][+-]?\d+)?|(?:0|\d{{4,}}){mark}\d+"
        )
        if cell(rf"{decimals}|\d+(?:{other}\d{{3}})+{mark}\d+|\d+(?:{other}\d{{3}}){{2,}}"):
            return mark[-1]
    if separator != "," and (doubtful := cell(r"\d{1,3}[.,]\d{3}")):
        raise InputError(
            f"{source}: {doubtful[1]} may have a decimal mark or a thousands separator; "
            "save the numbers without thousands separators"
        )
    return "."


def _parse(body: str, width: int, separator: str, mark: str, texts: list[str]) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.BufferReader(body.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=2**23),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(texts, pa.string()), null_values=MISSING_WORDS, decimal_point=mark
        ),
    )


def _even_rows(body: str, header: list[str], separator: str, skipped: int) -> tuple[str, list[str]]:
    """Without blank lines, remarks and spare separators; and which rows lost or gained values."""
    evened, width, uneven = io.StringIO(), len(header), []
    named = max(n for n, name in enumerate(header) if name) + 1
    reader = csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True)
    writer = csv.writer(evened, delimiter=separator)
    try:
        for row in reader:
            if not "".join(row).strip() or row[0].startswith("#"):
                continue
            if len(row) < named or "".join(row[width:]).strip():
                uneven.append(
                    f"line {skipped + reader.line_num} has {len(row)} values, and the header {named}"
                )
            else:
                writer.writerow((row + [""] * width)[:width])
    except csv.Error as error:
        uneven.append(f"nothing can be read from line {skipped + reader.line_num} on: {error}")
    return evened.getvalue() or separator * (width - 1), uneven


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.replace_substring_regex(pc.utf8_trim_whitespace(column), _ESCAPE.pattern, r"\1")
    return pc.if_else(pc.equal(column, ""), None, column)


def _numbers(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Numbers with thousands separators are made plain, also among values such as `32KB`."""
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    if not pa.types.is_string(column.type):
        return column
    words = _text(column)
    column = pc.if_else(pc.is_in(words, pa.array(MISSING_WORDS)), None, words)
    group = f"[{',' if mark == '.' else '.'}{_GROUPING}]"
    number = pc.match_substring_regex(
        column, rf"^-?(\d+|\d{{1,3}}({group}\d{{3}})+)([{mark}]\d+)?([eE][+-]?\d+)?$"
    )
    plain = pc.replace_substring(pc.replace_substring_regex(column, group, ""), ",", ".")
    if pc.all(number, min_count=0).as_py():
        return plain.cast(pa.float64())
    # Among words, `None` is one more word, as in a choice of compression.
    return pc.if_else(pc.equal(words, "None"), words, pc.if_else(number, plain, column))
