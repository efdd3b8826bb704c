"""`lockstitch approvals export`, which prints the record as it reads it, as it may not fit in memory."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from cli.chosen import chosen_workspace
from cli.signals import run_until_signalled
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.features.approvals.audit import CSV_HEADING, audit_pages, csv_lines, json_line

app = typer.Typer()


@app.command()
def export(as_csv: Annotated[bool, typer.Option("--csv", help="One row for each decision.")] = False) -> None:
    """Print the whole record, as one JSON object a line."""

    async def write() -> None:
        with closing(await open_database(load_environment())) as database:
            workspace = await database.read(chosen_workspace)
            sys.stdout.write(CSV_HEADING if as_csv else "")
            async for page in audit_pages(database, workspace.id):
                sys.stdout.writelines(csv_lines(each) if as_csv else f"{json_line(each)}\n" for each in page)

    run_until_signalled(write())
