from dataclasses import replace

import numpy as np
import pytest

from hilum_core.study import Radiograph
from services.qc.appearance import Appearance
from services.qc.rules import QcRules, is_lateral

DEFAULT, COVIX = QcRules(), QcRules(profile="covix")
PLAIN_PA = Appearance(
    frontal=0.999, lateral=0.0005, other=0.0005, ap=0.001, negative=0, mirrored=0, child=0,
    quarter_turns=0, strangeness=0.5,
)  # fmt: skip
FAIRLY_SURE = {"frontal": 0.96, "other": 0.03}


def issues(rules, seen=None, *, width=2000, follow_up=False, **tags):
    claims = {"body_part": "CHEST", "view": "PA", "age_years": 45} | tags
    image = Radiograph(np.empty((2000, width), np.uint8), **claims)
    found = [
        *rules.check_record(image, follow_up=follow_up),
        *rules.check_pixels(image, replace(PLAIN_PA, **seen or {}), aspect=1),
    ]
    return {issue.code: issue.severity for issue in found}


@pytest.mark.parametrize("rules", [DEFAULT, COVIX])
def test_adult_pa_chest_passes_with_or_without_its_tags(rules):
    assert issues(rules) == issues(rules, body_part=None, view=None) == {}


def test_narrow_film_is_a_warning_but_covix_rejects_it():
    assert issues(COVIX, width=1500) == {}
    assert issues(DEFAULT, width=1499) == {"low_resolution": "warning"}
    assert issues(COVIX, width=1499) == {"low_resolution": "rejected"}
    assert issues(DEFAULT, width=100) == {"too_small": "rejected"}


@pytest.mark.parametrize(
    ("age", "expected"),
    [(16, {}), (15.99, {"paediatric": "rejected"}), (None, {"unknown_age": "warning"})],
)
def test_age_must_be_sixteen(age, expected):
    assert issues(DEFAULT, age_years=age) == expected


def test_childlike_pixels_count_only_when_the_age_is_unknown():
    assert issues(DEFAULT, {"child": 0.999}) == {}
    assert issues(DEFAULT, {"child": 0.999}, age_years=None)["paediatric"] == "rejected"


def test_only_covix_excludes_follow_up_films():
    assert issues(DEFAULT, follow_up=True) == {}
    assert issues(COVIX, follow_up=True) == {"follow_up": "rejected"}


@pytest.mark.parametrize(
    ("seen", "code"),
    [
        ({"frontal": 0.1, "other": 0.9}, "not_chest"),
        ({"frontal": 0.1, "lateral": 0.9}, "not_frontal"),
        ({"frontal": 0.9, "lateral": 0.1}, "not_frontal"),
        ({"strangeness": 1.01}, "unfamiliar_image"),
        ({"quarter_turns": 2}, "unfamiliar_image"),
        ({"negative": 0.9}, "unfamiliar_image"),
    ],
)
def test_good_tags_do_not_save_wrong_pixels(seen, code):
    assert issues(DEFAULT, seen) == {code: "rejected"}


def test_only_plain_pixels_overrule_a_body_part_tag():
    assert issues(DEFAULT, body_part="ABDOMEN") == {"body_part_overruled": "repaired"}
    assert issues(DEFAULT, FAIRLY_SURE, body_part="ABDOMEN") == {"not_chest": "rejected"}
    assert issues(COVIX, body_part="ABDOMEN") == {"not_chest": "rejected"}


def test_only_plain_pixels_overrule_a_view_tag():
    assert DEFAULT.view("AP", PLAIN_PA) == ("PA", "pixels")
    assert DEFAULT.view("AP", replace(PLAIN_PA, ap=0.05)) == ("AP", "tags")
    assert COVIX.view("AP", PLAIN_PA) == ("AP", "tags")
    assert (
        issues(DEFAULT, view="AP")
        == issues(DEFAULT, view="LATERAL")
        == {"view_overruled": "repaired"}
    )
    assert issues(DEFAULT, FAIRLY_SURE, view="LATERAL") == {"not_frontal": "rejected"}


def test_decubitus_film_is_rejected_though_it_looks_frontal():
    assert issues(DEFAULT, view="OTHER") == {"not_frontal": "rejected"}


def test_covix_demands_its_confidence_where_tags_are_missing():
    assert issues(DEFAULT, {"ap": 0.02}, view=None) == {}
    assert issues(COVIX, {"ap": 0.02}, view=None) == {"uncertain_view": "rejected"}
    assert issues(COVIX, FAIRLY_SURE, body_part=None) == {"not_chest": "rejected"}
    assert issues(COVIX, FAIRLY_SURE | {"ap": 0.02}) == {}


@pytest.mark.parametrize(
    ("tag", "frontal", "lateral", "skipped"),
    [
        ("LATERAL", 0.2, 0.3, True),
        (None, 0.01, 0.95, True),
        ("AP", 0.001, 0.995, True),
        ("LATERAL", 0.98, 0.01, False),
        ("AP", 0.04, 0.95, False),
        (None, 0.45, 0.5, False),
        ("OTHER", 0.999, 0, False),
    ],
)
def test_only_a_sure_lateral_may_be_skipped(tag, frontal, lateral, skipped):
    assert is_lateral(tag, replace(PLAIN_PA, frontal=frontal, lateral=lateral)) == skipped
