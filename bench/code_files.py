"""Writes sample supplier files of codes, as CSV and XLSX."""

import csv
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import openpyxl


def _rows(prefix: str, codes: int) -> Iterator[list[object]]:
    yield ["Code", "Serial", "Cost", "Expiry"]
    for number in range(codes):
        yield [f"SAMPLE-{prefix}-{number:012}", f"S{number}", 22.5, date(2099, 12, 31)]


def write_code_files(folder: Path, codes: int) -> list[Path]:
    text, workbook = folder / "codes.csv", folder / "codes.xlsx"
    with text.open("w", newline="") as file:
        csv.writer(file).writerows(_rows("C", codes))
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for row in _rows("X", codes):
        sheet.append(row)
    book.save(workbook)
    return [text, workbook]
