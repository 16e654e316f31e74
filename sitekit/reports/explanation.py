"""The report of `explain`."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np

from sitekit.analysis.feature_importance import FeatureAnalysis, FeatureGroup, sum_group_signals
from sitekit.cohort import Cohort
from sitekit.models.feature_regions import get_feature_masses
from sitekit.models.site_model import SiteModel
from sitekit.reports.plots import BLUE, GREEN, RED, create_plot
from sitekit.reports.rendering import render_template, write_report
from sitekit.spectra.feature_space import RECIPE
from sitekit.targets import Target

_MAX_GEL_ROWS = 200
_GEL_MARGIN_BINS = 12
_MAX_SCATTER_POINTS = 1500
_MIN_DISTINCT_VALUES = 10  # with fewer, points are jittered


def write_explanation_report(analysis: FeatureAnalysis, directory: Path) -> Path:
    """Write the report into `directory`, and return its path."""
    explanation = analysis.explanation
    model = analysis.model
    groups = explanation.groups[:3]
    scatter_cohort = analysis.test[np.arange(min(len(analysis.test), _MAX_SCATTER_POINTS))]
    html = render_template(
        "explanation.html",
        model.target,
        explanation=explanation,
        site_name=model.provenance.site,
        synthetic=explanation.synthetic,
        spectrum_plot=_plot_importances(analysis, groups),
        gel_plot=_plot_pseudogels(model, analysis.test, groups),
        scatter_plot=_plot_group_pairs(scatter_cohort, groups, model.target) if len(groups) > 1 else "",
    )
    return write_report(directory, html, explanation, model.target)


def _plot_importances(analysis: FeatureAnalysis, groups: Sequence[FeatureGroup]) -> str:
    space = analysis.model.space
    masses = get_feature_masses(space)
    positions = np.arange(space.feature_count) if masses is None else masses
    markers = [] if masses is None else analysis.explanation.markers
    with create_plot(12, 1.9 * len(analysis.importances), row_count=len(analysis.importances)) as plot:
        for axes, (name, values) in zip(plot.axes, analysis.importances.items(), strict=True):
            if space.is_profile:
                axes.plot(positions, values, color=BLUE, linewidth=0.8)
            else:
                axes.vlines(positions, 0, values, color=BLUE, linewidth=1)
            for marker in markers:
                axes.plot((marker.mz_from + marker.mz_to) / 2, 0, "^", color=GREEN, clip_on=False, zorder=5)
            axes.set(ylabel=f"{name}\nmean |SHAP|", ylim=(0, 1.3 * values.max() or 1))
        for rank, group in enumerate(groups, 1):
            point = (positions[group.columns.start], values[group.columns.bins].max())
            axes.annotate(str(rank), point, (0, 3), textcoords="offset points", ha="center", fontweight="bold")
        legend = "numbers: the top groups" + ("; triangles: the paper's markers" if markers else "")
        axes.set_xlabel(f"{'feature' if masses is None else 'm/z'} ({legend})")
    return plot.uri


def _plot_pseudogels(model: SiteModel, test: Cohort, groups: Sequence[FeatureGroup]) -> str:
    is_detected = model.classify_cohort(test).probabilities >= 0.5
    positive, negative = model.target.class_names
    masks = {
        negative: ~test.labels,
        f"detected {positive}": test.labels & is_detected,
        f"missed {positive}": test.labels & ~is_detected,
    }
    space = model.space
    features = test.mean_spectra
    with create_plot(12, 2.3 * len(groups), row_count=len(groups), column_count=len(masks)) as plot:
        for axes, (group, (name, mask)) in zip(plot.axes, product(groups, masks.items()), strict=True):
            start = max(group.columns.start - _GEL_MARGIN_BINS, 0)
            stop = min(group.columns.stop + _GEL_MARGIN_BINS, space.feature_count)
            window = features[:, start:stop]
            max_value = float(np.quantile(features[:, group.columns.bins], 0.98)) or float(window.max()) or 1
            if len(rows := window[mask][:_MAX_GEL_ROWS]):
                axes.imshow(
                    rows,
                    "Greys",
                    aspect="auto",
                    extent=(start, stop, 0, len(rows)),
                    vmin=0,
                    vmax=max_value,
                    interpolation="nearest",
                )
            for edge in (group.columns.start, group.columns.stop):
                axes.axvline(edge, color=RED, linewidth=0.7, linestyle=":")
            ticks = np.linspace(start, stop - 1, 5).astype(int)
            axes.set_xticks(
                ticks + 0.5,
                [f"{RECIPE.bin_centres[index]:.0f}" if space.is_profile else space.columns[index] for index in ticks],
            )
            axes.set(title=f"{group.name}: {name} ({mask.sum()})", yticks=[], xlim=(start, stop))
    return plot.uri


def _plot_group_pairs(test: Cohort, groups: Sequence[FeatureGroup], target: Target) -> str:
    signals = sum_group_signals(test, groups)
    suffix = ""
    if test.space.is_profile:
        signals = np.log10(signals + 1e-5)
        suffix = " (log₁₀)"
    elif len(np.unique(signals)) < _MIN_DISTINCT_VALUES:
        signals = signals + np.random.default_rng(0).uniform(-0.25, 0.25, signals.shape)
        suffix = " (jittered)"
    pairs = list(combinations(range(len(groups)), 2))
    with create_plot(4 * len(pairs), 3.6, column_count=len(pairs)) as plot:
        for axes, (first, second) in zip(plot.axes, pairs, strict=True):
            for label, colour, marker in ((False, BLUE, "o"), (True, RED, "^")):
                points = signals[test.labels == label]
                axes.scatter(
                    points[:, first],
                    points[:, second],
                    12,
                    colour,
                    marker=marker,
                    alpha=0.6,
                    linewidths=0,
                    label=target.get_class_name(label),
                )
            axes.set(xlabel=groups[first].name + suffix, ylabel=groups[second].name + suffix)
        plot.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return plot.uri
