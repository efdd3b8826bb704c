"""Parses a CSV file or a workbook in a child process, which has limits and ends at Stop."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lockstitch.documents.child import explaining_damage
from lockstitch.documents.plain_text import decode
from lockstitch.documents.reading import LIMITS, Unreadable, run_reader
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_reading import CsvOptions, parse_csv

# Up to this, a CSV file is parsed in less time than a process takes to start.
_SMALL_BYTES = 50_000
_ROWS_A_LINE = 1_000
# A script cannot be handed more.
_LIMITS = replace(LIMITS, output_bytes=16 << 20)


async def parse_table(
    data: bytes, options: CsvOptions, *, sheet: str | None, is_workbook: bool
) -> dict[str, Any]:
    """Parses into `fields`, `rows`, `remarks` and a workbook's `sheets`, or an `error` that quotes it."""
    job = {
        "options": options.model_dump(include=set(CsvOptions.model_fields)),
        "sheet": sheet,
        "is_workbook": is_workbook,
    }
    request = json.dumps(job).encode() + b"\n" + data
    if is_workbook or len(data) > _SMALL_BYTES:
        output = await run_reader(__name__, request, _LIMITS)
    else:
        output = await asyncio.to_thread(main, request)
    head, *batches = output.split(b"\n")
    parsed: dict[str, Any] = json.loads(head) | {"rows": []}
    for batch in batches:
        parsed["rows"] += json.loads(batch)
        await asyncio.sleep(0)  # Decoding all of it at once would hold up other answers.
    return parsed


def main(request: bytes) -> bytes:
    """Takes a line of JSON and then the file. Gives a line of JSON, and then one for each batch of rows."""
    header, _, data = request.partition(b"\n")
    try:
        parts = list(_parse(data, **json.loads(header)))
    except Unreadable as why:
        parts = [{"error": f"The file cannot be read: {why}"}]
    except LockstitchError as error:
        parts = [{"error": str(error)}]
    return "\n".join(json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts).encode()


def _parse(data: bytes, options: dict[str, Any], sheet: str | None, is_workbook: bool) -> Iterator[object]:
    if is_workbook:
        from lockstitch.storage.tables.workbook_reading import parse_sheet

        with explaining_damage():
            parsed, sheets = parse_sheet(data, sheet, CsvOptions(**options))
        yield {"fields": parsed.fields, "remarks": parsed.remarks, "sheets": sheets}
    else:
        file = decode(data, "text/csv")
        parsed = parse_csv(file.text, CsvOptions(**options))
        yield {"fields": parsed.fields, "remarks": [*filter(None, [file.remark]), *parsed.remarks]}
    for start in range(0, len(parsed.rows), _ROWS_A_LINE):
        yield parsed.rows[start : start + _ROWS_A_LINE]
