"""Figures with 95% intervals, and the fits that calibrate a score."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.linear_model import LogisticRegression

from hilum_core.cards import Figure
from hilum_core.probability import Calibration

RESAMPLES = 2000
_BINS = 10

Metric = Callable[[NDArray[np.bool_], NDArray[Any]], float]


def auroc(truth: NDArray[np.bool_], scores: NDArray[Any]) -> float:
    """The chance that a positive outscores a negative. NaN without both."""
    positives, negatives = scores[truth], np.sort(scores[~truth])
    if not (positives.size and negatives.size):
        return np.nan
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.mean() / (2 * negatives.size))


def calibration_error(truth: NDArray[np.bool_], probabilities: NDArray[Any]) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = (probabilities * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, truth - probabilities)).sum() / len(truth))


def scored(
    metric: Metric, truth: ArrayLike, scores: ArrayLike, patients: Sequence[str]
) -> Figure | None:
    """A metric of scores against the truth. None unless both outcomes occur."""
    outcomes, values = np.asarray(truth, bool), np.asarray(scores)
    if outcomes.all() or not outcomes.any():
        return None
    figure = _bootstrap(lambda rows: metric(outcomes[rows], values[rows]), patients)
    return figure.model_copy(update={"positives": int(outcomes.sum())})


def mean(values: ArrayLike, patients: Sequence[str]) -> Figure | None:
    """The mean of a measurement. None without two patients to resample."""
    array = np.asarray(values, float)
    if len(set(patients)) < 2:
        return None
    return _bootstrap(lambda rows: float(array[rows].mean()), patients)


def share(outcomes: ArrayLike) -> Figure | None:
    """How often something holds, with Wilson's interval, which stays honest at 0 and 100%."""
    held = np.asarray(outcomes, bool)
    if not held.size:
        return None
    low, high = stats.binomtest(int(held.sum()), held.size).proportion_ci(method="wilson")
    return _figure(float(held.mean()), low, high, held.size)


def _bootstrap(statistic: Callable[[NDArray[np.intp]], float], patients: Sequence[str]) -> Figure:
    """The percentile interval from resampling patients, each with all of their images."""
    names, patient_of_row = np.unique(patients, return_inverse=True)
    rows, rng = np.arange(len(patients)), np.random.default_rng(0)
    even = np.full(len(names), 1 / len(names))
    values = [
        statistic(rows.repeat(rng.multinomial(len(names), even)[patient_of_row]))
        for _ in range(RESAMPLES)
    ]
    low, high = np.nanpercentile(values, (2.5, 97.5))
    return _figure(statistic(rows), low, high, len(rows))


def _figure(value: float, low: float, high: float, images: int) -> Figure:
    return Figure(value=round(value, 4), low=round(low, 4), high=round(high, 4), images=images)


def fit_calibration(truth: ArrayLike, logits: ArrayLike) -> Calibration:
    """Platt's scaling, with his softened targets, so that few or separable cases stay finite."""
    outcomes, x = np.asarray(truth, bool), np.asarray(logits, float)
    positives, negatives = outcomes.sum(), (~outcomes).sum()
    targets = np.where(outcomes, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    model = LogisticRegression(C=100).fit(
        np.tile(x, 2)[:, None], np.repeat([1, 0], len(x)), np.concatenate([targets, 1 - targets])
    )
    return Calibration(slope=round(model.coef_.item(), 5), offset=round(model.intercept_.item(), 5))


def threshold_for_specificity(truth: ArrayLike, scores: ArrayLike, specificity: float) -> float:
    """The lowest four-digit threshold under which that share of the negatives lies."""
    negatives = np.asarray(scores, float)[~np.asarray(truth, bool)]
    highest_spared = np.quantile(negatives, specificity, method="inverted_cdf")
    return min(1.0, round(round(float(highest_spared), 4) + 1e-4, 4))
