"""Read a training table from CSV, as people and spreadsheets save it. Bad input raises ValueError."""
import codecs
import csv
import gzip
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

Record = tuple[int, list[str]]  # The line number, and the cells.

SEPARATORS, PREVIEW_RECORDS = "\t;|,", 200
MISSING_VALUES = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
TOTAL_LABELS = {"TOTAL", "TOTALS", "SUM", "GRAND TOTAL"}
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def normalize_name(text: str) -> str:
    """Returns the form in which Backdrift compares names: letter case and a trailing .0 do not count."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", text).strip()).upper()


def read_text(path: Path) -> str:
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        if "\0" not in text:
            return text
    except UnicodeDecodeError:
        pass
    raise ValueError('is not UTF-8, but perhaps Windows-1252; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)')


def parse_records(text: str, separator: str) -> list[Record]:
    """Returns the records that have any content, with their cells stripped."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    records, line_number = [], 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((line_number, [cell.strip() for cell in cells]))
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line_number} is not valid CSV ({error}); check its quotes") from error
    return records


def detect_separator(text: str) -> str:
    """Returns the separator under which most lines, the header among them, have one cell count above 1."""
    def count_regular_lines(separator: str) -> int:
        preview = islice(csv.reader(io.StringIO(text[:csv.field_size_limit()], newline=""), delimiter=separator),
                         PREVIEW_RECORDS)
        return max(Counter(len(cells) for cells in preview if len(cells) > 1).values(), default=0)

    best = max(SEPARATORS, key=count_regular_lines)
    return best if count_regular_lines(best) > 1 else ","


def get_width(cells: list[str]) -> int:
    """Returns the cell count without the trailing empty cells, with which spreadsheets pad lines."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def find_header(records: list[Record]) -> int:
    """Returns the index of the header. A title above it is narrower than most rows, or a single cell."""
    widths = [get_width(cells) for _, cells in records[:PREVIEW_RECORDS]]
    usual_width = Counter(widths[len(widths) // 2:]).most_common(1)[0][0]
    index = next(i for i, width in enumerate(widths) if width >= max(usual_width, min(2, max(widths))))
    line_number, names = records[index]
    columns = [[cells[i] for _, cells in records[index + 1:] if i < len(cells)] for i in range(widths[index])]
    numeric = [name for name, cells in zip(names, columns)
               if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > sum(map(bool, cells)) and name]
    repeated_count = sum(name in cells for name, cells in zip(names, columns) if name)
    if (numeric and all(map(NUMBER.fullmatch, numeric))) or 2 * repeated_count >= widths[index]:
        raise ValueError(
            f"line {line_number} looks like data, or recurs below, so the table seems to have no header; add one "
            f"line of column names, or pass --header-line {line_number} if these are the names: {names[:8]}")
    return index


def read_columns(path: Path, separator: str | None, header_line: int | None) -> tuple[dict[str, list[str]], str]:
    """Returns each column's cells by name, and the separator."""
    text = read_text(path)
    if declaration := re.match(r'"?sep=(.)"?[ ,;]*(?=[\r\n])', text, re.IGNORECASE):
        text, separator = text[declaration.end():], separator or declaration[1]
    separator = separator or detect_separator(text)
    records = [record for record in parse_records(text, separator) if record[0] >= (header_line or 0)]
    if len(records) < 2:
        raise ValueError("has no rows")
    (_, names), *rows = records[0 if header_line else find_header(records):]
    names = names[:get_width(names)]
    for line_number, cells in rows:
        if len(cells) < len(names) or get_width(cells) > len(names):
            raise ValueError(f"line {line_number} has {len(cells)} cells where the header has {len(names)}")
        if len(names) > 1 and get_width(cells) == 1 and line_number == rows[-1][0]:
            if all(other[0] != cells[0] for _, other in rows[:-1]) and not NUMBER.fullmatch(cells[0]):
                raise ValueError(f"line {line_number}, {cells[0]!r}, looks like a note below the table; delete it")
    if len(rows) < 2:
        raise ValueError(f"needs 2 rows or more, got {len(rows)}")
    line_number, (first_cell, *_) = rows[-1]
    if normalize_name(first_cell) in TOTAL_LABELS and all(cells[0] != first_cell for _, cells in rows[:-1]):
        raise ValueError(f"line {line_number} is a row of totals; delete it")
    columns: dict[str, list[str]] = {}
    for index, name in enumerate(names):
        cells = [row[index] for _, row in rows]
        if name in columns:
            raise ValueError(f"has more than one column named {name!r}")
        if name and not re.fullmatch(r"Unnamed: \d+", name):
            columns[name] = cells
        elif any(cells) and len(set(cells)) < len(cells):  # Else it is padding, or pandas' index.
            raise ValueError(f"column {index + 1} has values but no name; name it, or delete it")
    return columns, separator


def detect_decimal_mark(columns: dict[str, list[str]], separator: str) -> str:
    """Returns the decimal mark of some numeric columns, unless it may also separate thousands."""
    examples: dict[str, str] = {}
    certain_marks = set()
    for name, cells in columns.items():
        for cell in filter(NUMBER.fullmatch, dict.fromkeys(cells)):
            for mark in set(cell) & set(".,"):
                examples.setdefault(mark, f"{cell!r} in column {name!r}")
                if not THOUSANDS.fullmatch(cell):
                    certain_marks.add(mark)
    uncertain_marks = examples.keys() - certain_marks
    if len(examples) > 1 or "," in uncertain_marks or (separator == ";" and uncertain_marks):
        raise ValueError(f"has {' and '.join(examples.values())}, so a mark may separate decimals or thousands; "
                         "pass --decimal . or --decimal ,")
    return "," if "," in examples else "."


def parse_number(cell: str, decimal_mark: str) -> float:
    """Returns a cell's value, or NaN. The other mark is accepted only between groups of three digits."""
    group_mark = "," if decimal_mark == "." else "."
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{group_mark}\d{{3}})+(\{decimal_mark}\d*)?", cell):
        cell = cell.replace(group_mark, "")
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) and group_mark not in cell else math.nan


def merge_spellings(cells: Sequence[str]) -> list[str]:
    """Replaces each cell by the most frequent spelling of its class."""
    counts = Counter(cells)
    by_frequency = sorted(counts, key=lambda cell: (counts[cell], cell))
    preferred = {normalize_name(cell): cell for cell in by_frequency}
    spellings = {cell: preferred[normalize_name(cell)] for cell in counts}
    return [spellings[cell] for cell in cells]
