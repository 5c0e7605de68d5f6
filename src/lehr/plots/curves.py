"""Curves over the budget: the history of one run, and the convergence of several methods."""

from typing import Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from lehr.core.history import History
from lehr.core.result import Result
from lehr.core.types import FloatArray
from lehr.plots.style import (
    BEST_COLOR,
    CURRENT_COLOR,
    NEUTRAL_COLOR,
    TEMPERATURE_COLOR,
    find_text_style,
)


@runtime_checkable
class ComparisonData(Protocol):
    """The members of `Comparison` that are drawn. Importing that class would form a cycle."""

    @property
    def results(self) -> dict[str, list[Result]]: ...

    @property
    def is_timed(self) -> bool: ...


def draw_history(panels: list[Axes], history: History) -> None:
    values, temperature, acceptance = panels
    marker = "o" if len(history) == 1 else None
    values.plot(history.nfev, history.current, color=CURRENT_COLOR, lw=0.8, label="current")
    values.plot(history.nfev, history.best, color=BEST_COLOR, label="best", marker=marker)
    values.legend(fontsize=8)
    _set_value_scale(values, np.concatenate([history.current, history.best]))
    positive = history.temperature[history.temperature > 0]
    if len(positive) and positive.max() > 20 * positive.min():
        temperature.set_yscale("log", nonpositive="mask")
        temperature.tick_params(which="minor", labelleft=False)
    temperature.plot(history.nfev, history.temperature, color=TEMPERATURE_COLOR, marker=marker)
    acceptance.plot(history.nfev, history.acceptance, color=NEUTRAL_COLOR, lw=0.8, marker=marker)
    acceptance.yaxis.set_major_formatter(PercentFormatter(1))
    acceptance.set(xlabel="evaluations", ylabel="accepted", ylim=(0, None))
    acceptance.xaxis.set_major_formatter(EngFormatter(sep=""))
    for panel, label in ((values, "value"), (temperature, "temperature")):
        panel.set_ylabel(label)
        panel.sharex(acceptance)
        panel.tick_params(labelbottom=False)


def draw_convergence(axes: Axes, comparison: ComparisonData) -> None:
    field, xlabel = ("elapsed", "seconds") if comparison.is_timed else ("nfev", "evaluations")
    histories = {name: [r.history for r in runs] for name, runs in comparison.results.items()}
    spent = np.concatenate([getattr(h, field) for runs in histories.values() for h in runs])
    grid = np.geomspace(max(spent.min(), 1e-3 * spent.max()), spent.max(), 300)
    style, medians = find_text_style(histories), []
    for number, (name, runs) in enumerate(histories.items(), 1):
        rows = [np.searchsorted(getattr(h, field), grid, side="right") - 1 for h in runs]
        curves = [np.where(row < 0, np.nan, h.best[row]) for h, row in zip(runs, rows, strict=True)]
        lower, median, upper = np.quantile(curves, [0.25, 0.5, 0.75], axis=0, method="nearest")
        (line,) = axes.plot(grid, median, label=name if style else f"method {number}")
        axes.fill_between(grid, lower, upper, color=line.get_color(), alpha=0.15, lw=0)
        medians.append(median)
    for text in axes.legend().get_texts():
        text.set(**(style or {}))
    _set_value_scale(axes, np.concatenate(medians))
    axes.set(xscale="log", xlabel=xlabel, ylabel="best value: median and interquartile range")


def _set_value_scale(axes: Axes, values: FloatArray) -> None:
    finite = values[np.isfinite(values)]
    if len(finite) and finite.max() > 1000 * finite.min() > 0:
        axes.set_yscale("log")
