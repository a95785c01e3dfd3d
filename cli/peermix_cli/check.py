"""`peermix check`."""

from rich.table import Table

from peermix.documents import load_spec
from peermix.findings import examine
from peermix_cli.progress import console


def check_spec(source: str, settings: list[str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for name, text in examine(load_spec(source, settings)):
        table.add_row(name, text)
    console.print(f"{source} is valid.")
    console.print(table)
