import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hilum import statistics
from hilum.training import gates
from hilum_core.cards import Figure


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000)
    return rng.random(4000) < 1 / (1 + np.exp(1 - 2 * logits)), logits


def test_auroc_agrees_with_scikit_learn_even_with_ties(sample):
    truth, scores = sample[0], sample[1].round()
    assert statistics.auroc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


def test_calibration_recovers_the_true_line(sample):
    fitted = statistics.fit_calibration(*sample)
    assert (fitted.slope, fitted.offset) == pytest.approx((2, -1), abs=0.15)


def test_calibration_error_weighs_each_bin_by_its_size():
    truth, probabilities = np.array([1, 0, 0, 0, 1], bool), np.array([0.15] * 4 + [1.0])
    assert statistics.calibration_error(truth, probabilities) == pytest.approx(0.8 * 0.1)


def test_threshold_spares_nine_negatives_in_ten():
    scores = np.arange(1, 21) / 100
    assert statistics.threshold_for_specificity(np.zeros(20), scores, 0.9) == 0.1801


def test_more_films_of_the_same_patients_do_not_narrow_an_interval(sample):
    truth, scores, who = sample[0][:100], sample[1][:100], [str(n) for n in range(100)]
    once = statistics.scored(statistics.auroc, truth, scores, who)
    fivefold = statistics.scored(statistics.auroc, np.tile(truth, 5), np.tile(scores, 5), who * 5)
    assert once.low < once.value < once.high
    assert (fivefold.low, fivefold.high) == (once.low, once.high)


def test_perfect_share_of_few_cases_keeps_a_wide_interval():
    assert statistics.share([True] * 10).low == pytest.approx(0.7225, abs=1e-4)


@pytest.mark.parametrize(
    ("low", "positives", "passes"),
    [(0.651, 10, True), (0.65, 50, False), (0.9, 9, False), (0.9, 95, False)],
)
def test_gate_needs_a_lower_bound_above_065_and_ten_of_each_outcome(low, positives, passes):
    figures = {"auroc": Figure(value=0.95, low=low, high=1, images=100, positives=positives)}
    assert (gates.failure(figures, "auroc") is None) == passes
