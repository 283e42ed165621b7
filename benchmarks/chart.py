"""Draws the README's chart: Tare's speed and memory on each workload, beside PyTorch's."""

from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

WIDTH, ROW, TOP, NAMES, PANEL, LONGEST_BAR = 860, 26, 62, 112, 375, 215
TARE, PYTORCH = "#1f6feb", "#b6bec7"


@dataclass(frozen=True)
class Row:
    """Each pair has Tare's figure first, and then PyTorch's."""

    workload: str
    milliseconds: tuple[float, float]
    mebibytes: tuple[float, float]


def label(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="9" fill="{colour}"/>'


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def panel(left: int, title: str, unit: str, pairs: list[tuple[float, float]]) -> list[str]:
    """Scales each pair to its larger figure, since the workloads differ a thousandfold in size."""
    parts = [label(left, TOP - 12, title, 'font-weight="bold"')]
    for index, (ours, theirs) in enumerate(pairs):
        y, scale = TOP + index * ROW, LONGEST_BAR / max(ours, theirs)
        parts += [
            bar(left, y, ours * scale, TARE),
            bar(left, y + 10, theirs * scale, PYTORCH),
            label(left + LONGEST_BAR + 8, y + 14, f"{rounded(ours)} vs {rounded(theirs)} {unit}"),
        ]
    return parts


def draw(rows: list[Row], caption: str, path: Path) -> None:
    height = TOP + ROW * len(rows) + 26
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        bar(NAMES, 14, 24, TARE),
        label(NAMES + 30, 23, "Tare"),
        bar(NAMES + 80, 14, 24, PYTORCH),
        label(NAMES + 110, 23, "PyTorch (shorter is better)"),
        *(label(10, TOP + index * ROW + 14, row.workload) for index, row in enumerate(rows)),
        *panel(NAMES, "Time of a training step", "ms", [row.milliseconds for row in rows]),
        *panel(NAMES + PANEL, "Peak memory of tensors", "MiB", [row.mebibytes for row in rows]),
        label(10, height - 10, caption, 'font-size="11" fill="#59636e"'),
        "</svg>",
    ]
    path.write_text("\n".join(parts) + "\n")
