"""Writes a benchmark's table into docs/performance.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
BINARY = str(ROOT / "bin" / "decodelab")


def publish_table(name: str, header: list[str], rows: list[list[str]]) -> None:
    """Prints the table, and replaces the one that follows the HTML comment `name`."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    print(table)
    page = ROOT / "docs" / "performance.md"
    marker = f"<!-- {name} -->\n"
    page.write_text(re.sub(re.escape(marker) + r"(\|.*\n)*", lambda _: marker + table, page.read_text()))


def format_number(value: float) -> str:
    """Uses three significant digits, or all digits before the decimal point."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}".rstrip(".")
