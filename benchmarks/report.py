"""Turns the results of benchmarks/compare into the table and the chart of docs/performance.md.

Usage: python3 benchmarks/report.py target/compare/standard.json CHART.svg
"""

import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

ROW_HEIGHT = 26
LABEL_WIDTH = 170
BAR_WIDTH = 440
# The chart's scale is logarithmic, from a thousand to a hundred million a second.
DECADES = ["1k", "10k", "100k", "1M", "10M", "100M"]


@dataclass
class Row:
    load: str
    options: str
    rate: float
    peer: str
    peer_rate: float


def read(path: Path) -> list[Row]:
    """The first broker against the fastest of the others, for each load that both could run."""
    results = json.loads(path.read_text())
    rows = []
    for load in results["loads"]:
        own, *others = (cell["median"] or 0 for cell in load["results"])
        peer_rate, peer = max(zip(others, results["brokers"][1:], strict=True))
        if own and peer_rate:
            rows.append(Row(load["load"], load["options"], own, peer, peer_rate))
    return rows


def short(rate: float) -> str:
    if rate >= 1e6:
        return f"{rate / 1e6:.1f}M"
    return f"{rate / 1e3:.0f}k" if rate >= 1e3 else f"{rate:.0f}"


def table(rows: list[Row]) -> str:
    lines = ["| Load | Options | CrossMQ | Fastest peer | Ratio |", "|---|---|---:|---|---:|"]
    for row in rows:
        peer = f"{row.peer} {short(row.peer_rate)}"
        ratio = row.rate / row.peer_rate
        lines.append(f"| {row.load} | `{row.options}` | {short(row.rate)} | {peer} | {ratio:.1f} |")
    return "\n".join(lines)


def bar(y: int, rate: float, colour: str, label: str) -> str:
    width = max(1, (math.log10(rate) - 3) / (len(DECADES) - 1) * BAR_WIDTH)
    return (
        f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width:.0f}" height="10" fill="{colour}"/>'
        f'<text x="{LABEL_WIDTH + width + 4:.0f}" y="{y + 9}" font-size="10">{escape(label)}</text>'
    )


def chart(rows: list[Row]) -> str:
    height = 50 + ROW_HEIGHT * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL_WIDTH + BAR_WIDTH + 60}" height="{height}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="16" font-weight="bold">Deliveries a second on one core, logarithmic</text>',
    ]
    for index, label in enumerate(DECADES):
        x = LABEL_WIDTH + index * BAR_WIDTH // (len(DECADES) - 1)
        parts.append(f'<path d="M{x} 40V{height}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="35" text-anchor="middle" fill="#666">{label}</text>')
    for index, row in enumerate(rows):
        y = 46 + index * ROW_HEIGHT
        parts.append(f'<text x="8" y="{y + 15}">{escape(row.load)}</text>')
        parts.append(bar(y, row.rate, "#2563eb", f"CrossMQ {short(row.rate)}"))
        parts.append(bar(y + 11, row.peer_rate, "#9ca3af", f"{row.peer} {short(row.peer_rate)}"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    rows = read(Path(sys.argv[1]))
    Path(sys.argv[2]).write_text(chart(rows))
    print(table(rows))


if __name__ == "__main__":
    main()
