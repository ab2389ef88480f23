"""Charts of a sample."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten

from matplotlib.figure import Figure

_COLOURS = {"fine": "#0072b2", "coarse": "#e69f00"}
_MAX_PROPERTIES = 25


def draw_degrees(
    degrees: Sequence[tuple[int, int]], bands: Mapping[str, tuple[int, int]], path: Path
) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.loglog(
        [degree for degree, _ in degrees], [count for _, count in degrees], ".", color="0.2"
    )
    for band, (low, high) in bands.items():
        label = f"{band}: {low} to {high}"
        axes.axvspan(low * 0.9, high * 1.1, color=_COLOURS[band], alpha=0.25, lw=0, label=label)
    axes.set(title="Entities by degree", xlabel="Triples as subject", ylabel="Entities")
    axes.legend()
    figure.savefig(path, dpi=130)


def draw_balance(properties: Sequence[tuple[str, int, int]], path: Path) -> None:
    """Each property's usable facts in each band, and how many of them both bands keep."""
    shown = properties[:_MAX_PROPERTIES]
    figure = Figure(figsize=(8, 2 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(shown))
    for shift, band, counts in (
        (-0.2, "fine", [fine for _, fine, _ in shown]),
        (0.2, "coarse", [coarse for _, _, coarse in shown]),
    ):
        axes.barh([row + shift for row in rows], counts, 0.4, color=_COLOURS[band], label=band)
    kept = [min(fine, coarse) for _, fine, coarse in shown]
    axes.plot(kept, rows, "|", color="black", markersize=13, label="kept in each")
    axes.set_yticks(rows, [shorten(label, 50) for label, _, _ in shown], parse_math=False)
    axes.set(title="Facts by property, before and after balancing", xlabel="Facts", xscale="symlog")
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Glyphs the font lacks.
        figure.savefig(path, dpi=130)
