from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hilum.training.evaluation import covid
from hilum.training.index import Case
from hilum_core.cards import Figure
from services.cxr.opacity import Pattern


def cohort(pattern_of):
    """A journal with both kinds of pneumonia, and a COVID-19 ward whose films are all severe."""
    rng, seen = np.random.default_rng(0), {}
    groups = [
        ("journal", "covid19"),
        ("journal", "pneumonia"),
        ("ward", "covid19"),
        ("general", "normal"),
        ("general", "pneumonia"),
    ]
    for number, (source, label) in enumerate(groups * 60):
        split = "test" if number >= 250 else "val"
        case = Case(
            path=Path(), patient_id=str(number), split=split, source=source, **{"class": label}
        )
        seen[case] = SimpleNamespace(pattern=Pattern(*(rng.normal(size=5) + pattern_of(case))))
    return seen


def test_split_learns_the_pattern_and_not_the_wards_severity():
    seen = cohort(
        lambda c: np.array([2 * (c.label == "covid19"), 0, 0, 3 * (c.source == "ward"), 0])
    )
    coefficients = covid.fit_split(list(seen), seen.get).coefficients
    assert coefficients["bilateral"] > 0.7
    assert abs(coefficients["extent"]) < 0.15


def test_test_films_are_never_fitted_on():
    plain, poisoned = cohort(lambda _: 0), cohort(lambda case: 100 * (case.split == "test"))
    assert covid.fit_split(list(plain), plain.get) == covid.fit_split(list(poisoned), poisoned.get)


def test_no_split_without_a_source_that_has_both_kinds():
    seen = cohort(lambda _: 0)
    assert covid.fit_split([case for case in seen if case.source != "journal"], seen.get) is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, None),
        ({"auroc": 0.6}, "lower bound must be above 0.5"),
        ({"auroc.view_alone": 0.7}, "no better than view alone"),
        ({"auroc.opacity_alone": 0.75}, "no better than opacity alone"),
        ({"top_class_elsewhere": 0.031}, "at most 3% is allowed"),
    ],
)
def test_covid_is_released_only_if_every_condition_holds(changes, words):
    values = {
        "auroc": 0.7,
        "auroc.view_alone": 0.55,
        "auroc.opacity_alone": 0.6,
        "top_class_elsewhere": 0.03,
    }
    figures = {
        f"covid19.{name}": Figure(value=value, low=round(value - 0.1, 4), high=1, images=140)
        for name, value in (values | changes).items()
    }
    reason = covid.failure(figures)
    assert words in reason if words else reason is None
