from dataclasses import replace

import numpy as np
import pytest

from hilum_core.anatomy import Anatomy
from hilum_core.film import Film
from hilum_core.models import Repository
from hilum_core.report import Classes, Opacity, Pneumonia, Score
from services.cxr.notes import explain
from services.cxr.service import CxrService, Reading, four_classes
from services.segmentation.service import MODEL, SegmentationService


@pytest.fixture(scope="module")
def models():
    return Repository()


@pytest.fixture(scope="module")
def scene(models, real_pixels):
    film = Film.from_pixels(real_pixels)
    return film, SegmentationService(models.load(MODEL)).segment(film)


def failing(model, *outputs):
    evidence = model.card.evidence.model_copy(update={"withheld": dict.fromkeys(outputs, "Weak.")})
    return replace(model, card=model.card.model_copy(update={"evidence": evidence}))


def test_output_that_failed_its_gate_is_null_with_the_reason(models, scene):
    outputs = "classes", "opacity", "findings.effusion"
    ncid, covix = failing(models.load("ncid_pneumonia"), "pneumonia"), models.load("covix")
    reading = CxrService(ncid, failing(covix, *outputs, *covix.card.withheld), {}).read(*scene)
    assert reading.pneumonia is reading.classes is reading.opacity is reading.heat is None
    assert reading.findings["effusion"] is None
    assert reading.findings["cardiomegaly"] is not None
    assert {reading.withheld[path] for path in ("pneumonia", *outputs)} == {"Weak."}


def test_one_lung_gives_no_share_of_the_lungs(models, scene):
    film, anatomy = scene
    one_lung = Anatomy(np.where(anatomy.labels == 2, 0, anatomy.labels))
    reading = CxrService(models.load("ncid_pneumonia"), models.load("covix"), {}).read(
        film, one_lung
    )
    assert reading.opacity is reading.classes.covid19 is None
    assert "Both lungs" in reading.withheld["opacity"]
    assert reading.pneumonia is not None


def test_pneumonia_holds_covid_when_it_is_not_split_off():
    assert dict(four_classes(0.1, 0.1, 0.8, covid_share=None)) == {
        "normal": 0.1, "abnormal": 0.1, "pneumonia": 0.8, "covid19": None,
    }  # fmt: skip
    split = four_classes(0.1, 0.1, 0.8, covid_share=0.25)
    assert (split.pneumonia, split.covid19) == (0.6, 0.2)


def reading(score, classes, cover, effusion=False):
    return Reading(
        pneumonia=Pneumonia(
            probability=score, threshold=0.5, positive=score >= 0.5, disagreement=0
        ),
        classes=Classes(**dict(zip(Classes.model_fields, classes, strict=True))),
        findings={"effusion": Score(probability=0.3, threshold=0.3, positive=effusion)},
        opacity=Opacity(
            lungs_percent={"right": cover, "left": 0},
            zones_percent={},
            peak_xy=(0, 0),
            validated=False,
        ),
    )


NORMAL, OPAQUE = (0.8, 0.1, 0.1, None), (0.1, 0.3, 0.35, 0.25)


def test_results_that_agree_need_no_note():
    assert explain(reading(0.1, NORMAL, 0)) == explain(reading(0.9, OPAQUE, 30)) == ()


@pytest.mark.parametrize(
    ("results", "words"),
    [
        (reading(0.9, NORMAL, 30), "likeliest class is normal"),
        (reading(0.9, (0.36, 0.04, 0.3, 0.3), 30), "Together they are the likeliest"),
        (reading(0.1, OPAQUE, 0), "likeliest class is pneumonia"),
        (reading(0.1, NORMAL, 0, effusion=True), "yet effusion reached"),
        (reading(0.9, OPAQUE, 0), "covers no lung"),
        (reading(0.1, NORMAL, 30), "covers 30% of a lung"),
    ],
)
def test_each_contradiction_is_explained(results, words):
    (note,) = explain(results)
    assert words in note
