"""Draws the speed table as an SVG bar chart."""

from collections.abc import Sequence
from pathlib import Path

LEFT, STEP, SPAN = 220, 22, 420


def write_chart(path: Path, ratios: Sequence[tuple[str, float]]) -> None:
    scale = SPAN / max(ratio for _, ratio in ratios)
    width, height = LEFT + SPAN + 50, STEP * (len(ratios) + 2)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-weight="bold">'
        "The whole dpstats process: times as fast as DeePMD-kit's forward pass</text>",
    ]
    for row, (name, ratio) in enumerate(ratios):
        top, length = 34 + STEP * row, round(ratio * scale)
        lines += [
            f'<text x="{LEFT - 8}" y="{top + 12}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="16" fill="#3572a5"/>',
            f'<text x="{LEFT + length + 6}" y="{top + 12}">{ratio:.1f}</text>',
        ]
    path.write_text("\n".join([*lines, "</svg>\n"]))
