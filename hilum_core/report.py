"""The standard report: Hilum's one answer, whatever the input and the interface."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

INTENDED_USE = (
    "Research software, not a medical device. It may raise a study's priority; "
    "it never replaces a radiologist's reading."
)

Status = Literal["queued", "running", "complete", "rejected", "failed"]
Priority = Literal["stat", "urgent", "routine"]
Severity = Literal["repaired", "warning", "rejected"]
View = Literal["AP", "PA"]
Probability = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]

PRIORITIES: tuple[Priority, ...] = ("stat", "urgent", "routine")
"""Most pressing first."""


class Part(BaseModel):
    """Any part of a report. Every field is always written."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Issue(Part):
    """Something repaired, worth knowing, or that stopped an image from being analysed."""

    code: str
    severity: Severity
    message: str
    source: str | None = None
    """The file that it is about, as named in `sources`."""


class StudyIdentity(Part):
    """What the files say of the study. Plain pictures say nothing."""

    study_instance_uid: str | None = None
    accession_number: str | None = None
    patient_id: str | None = None
    modality: str | None = None
    acquired_at: datetime | None = None
    """Study Date and Time, on the scanner's clock."""


class Score(Part):
    """A calibrated probability against its threshold."""

    probability: Probability
    threshold: Probability
    positive: bool

    def __str__(self) -> str:
        relation = "at or over" if self.positive else "under"
        return f"{self.probability:.3f}, {relation} its threshold of {self.threshold:.3f}"


class Pneumonia(Score):
    """The NCID ensemble's answer: is there an opacity suspicious for pneumonia?"""

    disagreement: float
    """The standard deviation of the members' probabilities."""


class Classes(Part):
    """The CovIx ensemble's answer. The probabilities add up to 1."""

    normal: Probability
    abnormal: Probability
    """Not normal, but without an opacity suspicious for pneumonia."""
    pneumonia: Probability
    """Holds COVID-19 too when `covid19` is null."""
    covid19: Probability | None


class Opacity(Part):
    """How much of the lungs the opacity map covers. Sides are the patient's."""

    lungs_percent: dict[Literal["right", "left"], Percent]
    zones_percent: dict[str, Percent]
    """`right_upper` to `left_lower`: thirds of each lung's height."""
    peak_xy: tuple[int, int]
    """Column and row, in the source image, of the map's highest point."""
    validated: bool
    """False: not validated against readers."""


class RadiographResult(Part):
    """One analysed frontal image."""

    source: str
    sop_instance_uid: str | None = None
    view: View
    view_from: Literal["tags", "pixels"]
    ap_probability: Probability
    """That the film is AP and not PA, from the pixels alone."""
    pneumonia: Pneumonia | None
    classes: Classes | None = None
    findings: dict[str, Score | None] = {}
    opacity: Opacity | None = None
    cardiothoracic_ratio: float | None = None
    withheld: dict[str, str] = {}
    """Why each null output is null, by its path, such as `classes.covid19`."""
    unvalidated: tuple[str, ...] = ()
    """The paths of the outputs that are given, but not validated against readers."""
    notes: tuple[str, ...] = ()
    """Explains results that seem to contradict each other."""


class Triage(Part):
    """The worklist priority."""

    priority: Priority | None = None
    """Null when the study was not analysed, or not fully enough to call it routine."""
    reasons: tuple[str, ...] = ()


class ModelIdentity(Part):
    """A model that had a part in the report."""

    name: str
    version: str
    sha256: str


class Report(Part):
    """What Hilum found in one study."""

    schema_version: Literal["1"] = "1"
    id: str
    status: Status
    study: StudyIdentity = StudyIdentity()
    sources: tuple[str, ...] = ()
    """File names as given."""
    issues: tuple[Issue, ...] = ()
    radiographs: tuple[RadiographResult, ...] = ()
    """The analysed frontal images; skipped ones appear under `issues`."""
    ct: None = None
    text: None = None
    triage: Triage = Triage()
    models: tuple[ModelIdentity, ...] = ()
    intended_use: str = INTENDED_USE
    timings_ms: dict[str, float] = {}

    @model_validator(mode="after")
    def _only_an_analysed_study_has_a_priority(self) -> Self:
        if self.status != "complete" and self.triage.priority is not None:
            raise ValueError(f"A {self.status} study cannot have a priority.")
        return self
