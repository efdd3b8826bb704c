"""The `parse_csv` tool, which only scripts get: its result is too long for a model."""

from dataclasses import replace
from typing import Self

from pydantic import model_validator

from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.file_access import load_file
from lockstitch.documents.reading import Kind, Unreadable, kind_of
from lockstitch.errors import LockstitchError
from lockstitch.features.tables.parsing import parse_table
from lockstitch.storage.tables.csv_reading import CsvOptions


class ParseCsv(CsvOptions):
    path: str | None = None
    text: str | None = None
    sheet: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.text is None):
            raise ValueError("give either path or text")
        return self


async def _parse(context: ToolContext, arguments: ParseCsv) -> ToolResult:
    file = None if arguments.path is None else await load_file(context, arguments.path)
    kind = kind_of(file.name, file.media_type) if file else Kind.TEXT
    if kind in (Kind.PDF, Kind.IMAGE):
        raise LockstitchError("That is no CSV file and no workbook. Use read_file or view_image.")
    if arguments.sheet is not None and kind is not Kind.OFFICE:
        raise LockstitchError("Only a workbook has sheets. Leave sheet out.")
    data = file.data if file else (arguments.text or "").encode(errors="replace")
    options = CsvOptions(**arguments.model_dump(include=set(CsvOptions.model_fields)))
    try:
        parsed = await parse_table(data, options, sheet=arguments.sheet, is_workbook=kind is Kind.OFFICE)
    except Unreadable as why:
        raise LockstitchError(f"The file cannot be read: {why}") from None
    read = ToolResult(
        "",
        is_outside_content=bool(file and not file.is_imported),
        is_private=bool(file and file.is_private),
        is_transient=bool(file and file.is_shared),
        given="",
    )
    if "error" in parsed:  # It quotes the file.
        return replace(read, text=parsed["error"], is_error=True)
    remark = " ".join(parsed["remarks"])
    return replace(
        read, text=f"Read {len(parsed['rows']):,} rows. {remark}".strip(), value=parsed, remark=remark
    )


PARSE_CSV = Tool(
    name="parse_csv",
    description="Read CSV, or a workbook's sheet, as {fields, rows, remarks}.",
    arguments=typed(ParseCsv),
    run=_parse,
    title=lambda _: "Reading CSV",
    effect=only_reads,
    stays_inside=True,
    is_script_only=True,
)
