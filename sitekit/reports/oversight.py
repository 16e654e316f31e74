"""The admin's read-only overview of a site."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sitekit.reports import advice
from sitekit.reports.next_step import format_next_step
from sitekit.reports.plots import BLUE, GREEN, GREY, ORANGE, RED, create_plot
from sitekit.reports.rendering import render_template
from sitekit.site.directory import Site
from sitekit.workflows.get_oversight import Oversight, PeriodFigures
from sitekit_calibration.arrays import divide_or_none
from sitekit_calibration.metrics import MetricName
from sitekit_calibration.policy import Policy

_INSTRUMENT_STYLES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (GREY, "D"))
_MAX_PLOTTED_MONTHS = 24


def render_oversight(oversight: Oversight, site: Site) -> str:
    """Return the page as HTML."""
    status = oversight.status
    return render_template(
        "oversight.html",
        status.target,
        oversight=oversight,
        advice=advice,
        site=site,
        synthetic=status.synthetic,
        next_step=format_next_step(status, site.path),
        plot=_plot_periods(oversight.periods, status.limits) if oversight.periods else "",
    )


def _plot_periods(periods: Sequence[PeriodFigures], policy: Policy) -> str:
    months = sorted({period.month for period in periods})[-_MAX_PLOTTED_MONTHS:]
    instruments = sorted({period.instrument for period in periods})
    panels: dict[MetricName, tuple[str, float | None]] = {
        "coverage": ("Coverage", None),
        "very_major_error": ("Very major errors", policy.very_major_limit),
        "major_error": ("Major errors", policy.major_limit),
    }
    with create_plot(12, 3, column_count=len(panels)) as plot:
        for axes, (metric_name, (title, limit)) in zip(plot.axes, panels.items(), strict=True):
            for instrument, (colour, marker) in zip(instruments, cycle(_INSTRUMENT_STYLES)):
                rates = {
                    period.month: divide_or_none(*period.counts.get_proportions()[metric_name])
                    for period in periods
                    if period.instrument == instrument
                }
                values = np.array([rates.get(month) for month in months], float)
                axes.plot(
                    months,
                    values,
                    color=colour,
                    marker=marker,
                    markersize=4,
                    clip_on=False,
                    label=f" {instrument or 'unnamed instrument'}",
                )
            if limit is not None:
                axes.axhline(limit, color=RED, linestyle="--", linewidth=1, label="limit")
            axes.set(title=title, ylim=(0, 1 if limit is None else max(2 * limit, axes.get_ylim()[1])))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        plot.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return plot.uri
