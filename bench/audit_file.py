"""Measures the time and memory of `paidonce audit --file` (`python -m bench.audit_file`)."""

import csv
import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import click
import xlsxwriter

from services.tables import grids, workbooks

TARGET_SECONDS = 60
TARGET_MB = 500
SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def _rows(count: int, doubled_every: int) -> Iterator[list[object]]:
    yield ["Order ID", "Transaction ID", "Product", "Code", "Amount", "Status"]
    for number in range(count):
        paid = number - (number % doubled_every == 1)
        product, code = f"Sample card {paid % 20}", f"SAMPLE-{number * 7919:016X}"
        yield [paid + 1, f"pi_{paid * 104729:024x}", product, code, 25.5 + paid % 20, "completed"]


def _write(file: Path, count: int, doubled_every: int) -> None:
    if file.suffix == ".csv":
        with file.open("w", newline="") as text:
            csv.writer(text).writerows(_rows(count, doubled_every))
        return
    frame = io.BytesIO()
    with xlsxwriter.Workbook(frame) as book:
        book.add_worksheet().write(0, 0, "Replaced below, since the library would take minutes.")
    strings: dict[str, int] = {}

    def cell(place: str, value: object) -> str:
        if not isinstance(value, str):
            return f'<c r="{place}"><v>{value}</v></c>'
        return f'<c r="{place}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'

    with ZipFile(frame) as parts, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in set(parts.namelist()) - {SHEET, STRINGS}:
            archive.writestr(name, parts.read(name))
        with io.TextIOWrapper(archive.open(SHEET, "w")) as xml:
            xml.write(f"<worksheet {NAMESPACE}><sheetData>")
            for number, row in enumerate(_rows(count, doubled_every), start=1):
                cells = (
                    cell(f"{at}{number}", value) for at, value in zip("ABCDEF", row, strict=True)
                )
                xml.write(f'<row r="{number}" spans="1:6">{"".join(cells)}</row>')
            xml.write("</sheetData></worksheet>")
        items = "".join(f"<si><t>{string}</t></si>" for string in strings)
        archive.writestr(STRINGS, f"<sst {NAMESPACE}>{items}</sst>")


def _measure(file: Path, rows: int, findings: int | None) -> bool:
    """Audit a file, which has this many findings or else must be refused as too large."""
    command = [sys.executable, "-m", "cli", "audit", "--file", str(file), "--json"]
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        _pid, status, used = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        found = sum(b'"several_deliveries"' in line for line in output)
    outcome = "refused" if os.waitstatus_to_exitcode(status) == 2 else f"{found:,}"
    if outcome != ("refused" if findings is None else f"{findings:,}"):
        raise click.ClickException(f"{file.name}: expected {findings} findings, got {outcome}.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    met = seconds < TARGET_SECONDS and peak < TARGET_MB
    click.echo(
        f"{file.suffix[1:].upper():<6}{rows:>10,}{outcome:>10}{seconds:>8.1f} s"
        f"{used.ru_utime + used.ru_stime:>8.1f} s{peak:>7.0f} MB  {'met' if met else 'MISSED'}"
    )
    return met


@click.command()
@click.option("--rows", default=1_000_000, type=click.IntRange(2, 1_048_575))
@click.option("--keep", type=click.Path(file_okay=False), help="A folder to keep the files in.")
def main(rows: int, keep: str | None) -> None:
    click.echo(f"Rows of 6 columns. Targets: {TARGET_SECONDS} s, {TARGET_MB} MB.")
    click.echo(f"{'':<6}{'rows':>10}{'findings':>10}{'wall':>10}{'CPU':>10}{'peak':>10}")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        in_book = min(rows, workbooks.MAX_ROWS)
        cases = [
            ("csv", rows, 1000),
            ("csv", rows, 2),
            ("xlsx", in_book, 1000),
            ("xlsx", in_book, 2),
        ]
        if rows > in_book + grids.HEAD_ROWS:
            cases.append(("xlsx", rows, 1000))
        for suffix, count, doubled_every in cases:
            file = folder / f"orders-{count}-{doubled_every}.{suffix}"
            if not file.exists():
                # Apart, since a child's peak memory starts from its parent's.
                writer = multiprocessing.Process(target=_write, args=(file, count, doubled_every))
                writer.start()
                writer.join()
            is_refused = suffix == "xlsx" and count > in_book
            findings = None if is_refused else len(range(1, count, doubled_every))
            met.append(_measure(file, count, findings))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
