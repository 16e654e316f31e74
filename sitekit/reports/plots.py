"""Plots as data URIs. Matplotlib draws users' text as text, never as markup."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sitekit.targets import Target
from sitekit_calibration.curves import Curves

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
GREY = "#8a8f98"
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "adapted": {"color": BLUE, "linestyle": "-", "linewidth": 2.2},
    "local": {"color": ORANGE, "linestyle": "--", "linewidth": 1.6},
    "federated": {"color": GREEN, "linestyle": "-.", "linewidth": 1.4},
    "foreign": {"color": GREY, "linestyle": ":", "linewidth": 1.2},
}
_RC_PARAMETERS: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "sitekit",
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
}
_RC_LOCK = threading.Lock()  # Matplotlib's parameters are global, and the web app plots in threads.


@dataclass
class Plot:
    """A figure and its axes, row by row. `uri` is set when the block of `create_plot` ends."""

    figure: Figure
    axes: list[Axes]
    uri: str = ""


@contextmanager
def create_plot(width: float, height: float, row_count: int = 1, column_count: int = 1) -> Iterator[Plot]:
    """Yield a plot of `width` by `height` inches, and then encode it as SVG."""
    with _RC_LOCK, matplotlib.rc_context(_RC_PARAMETERS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figure = Figure((width, height), layout="constrained")
        plot = Plot(figure, list(figure.subplots(row_count, column_count, squeeze=False).ravel()))
        yield plot
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    plot.uri = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def plot_curves(models: Sequence[tuple[str, Curves]], target: Target) -> str:
    """Plot the four curves of each of `models`, whose kind selects the line style."""
    positive = target.class_names.positive
    panels = {
        "roc": ("ROC", "1 − specificity", "Sensitivity"),
        "precision_recall": ("Precision and recall", "Recall", "Precision"),
        "reliability": ("Reliability", f"Predicted probability of {positive}", f"Share that is {positive}"),
        "accuracy_rejection": ("Accuracy and rejection", "Share rejected", "Accuracy of the rest"),
    }
    with create_plot(12, 3.3, column_count=len(panels)) as plot:
        for axes, (curve_name, (title, x_label, y_label)) in zip(plot.axes, panels.items(), strict=True):
            if curve_name in ("roc", "reliability"):
                axes.plot([0, 1], [0, 1], color="#d0d4da", linewidth=0.8)
            lines = {}
            for kind, curves in models:
                points = np.reshape(getattr(curves, curve_name), (-1, 2))
                (lines[kind],) = axes.plot(
                    *points.T, marker="o" if curve_name == "reliability" else None, markersize=3, **_LINE_STYLES[kind]
                )
            axes.set(title=title, xlabel=x_label, ylabel=y_label)
            axes.set_ylim(top=1.02)
        if len(lines) > 1:
            plot.axes[0].legend(lines.values(), lines, loc="lower right")
    return plot.uri
