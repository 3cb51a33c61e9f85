"""A study's one way through Hilum: decode, QC, segment, classify, triage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gateway.pictures import Drawing
from gateway.settings import Settings
from gateway.triage import ONE_LUNG
from hilum_core.cards import Card
from hilum_core.errors import InputError, ModelError
from hilum_core.models import Repository
from hilum_core.reading import read_radiograph
from hilum_core.report import Issue, RadiographResult, Report
from hilum_core.study import Instance, Study
from services.cxr import covix, ncid
from services.cxr.notes import explain
from services.cxr.service import CxrService
from services.qc import service as qc
from services.segmentation import service as segmentation

_FEWEST_LUNG_SHARE = 0.02
_NO_LUNGS = Issue(code="no_lungs", severity="rejected", message="No lung could be outlined.")
_LATERAL_SKIPPED = Issue(code="not_frontal", severity="warning", message="A lateral, skipped.")


@dataclass(frozen=True)
class Analysis:
    """A report, and a drawing for each of its radiographs."""

    report: Report
    drawings: tuple[Drawing, ...]


class _Stopwatch:
    def __init__(self) -> None:
        self.ms: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.ms[name] = round(self.ms[name] + 1000 * (time.perf_counter() - start), 1)


@dataclass(frozen=True)
class _Outcome:
    """What became of one image."""

    issues: tuple[Issue, ...]
    scored: tuple[RadiographResult, Drawing] | None = None
    lateral: bool = False


class Pipeline:
    """The services, loaded. Safe to call from several threads."""

    def __init__(self, settings: Settings) -> None:
        folders = [settings.models_dir] if settings.models_dir else []
        models = Repository(folders, threads=settings.threads)
        self._settings = settings
        self._qc = qc.QcService(models.load(qc.MODEL), settings.qc)
        self._segmentation = segmentation.SegmentationService(models.load(segmentation.MODEL))
        self._cxr = CxrService(
            models.load(ncid.MODEL),
            models.load(covix.MODEL) if settings.covix else None,
            settings.triage.thresholds,
        )
        self.cards: tuple[Card, ...] = models.cards
        for name in settings.triage.findings:
            if f"findings.{name}" not in self._cxr.scores:
                known = ", ".join(sorted(self._cxr.scores))
                raise ModelError(f"A triage rule names findings.{name}. The models give: {known}.")

    def analyze(self, study: Study, *, report_id: str, follow_up: bool = False) -> Analysis:
        """Analyse each image of a study. `follow_up` says that the patient has an earlier one."""
        watch = _Stopwatch()
        with watch.stage("total"):
            outcomes = [self._image(image, watch, follow_up=follow_up) for image in study.instances]
        scored = [outcome.scored for outcome in outcomes if outcome.scored]
        issues = list(study.issues)
        for image, outcome in zip(study.instances, outcomes, strict=True):
            found = (_LATERAL_SKIPPED,) if scored and outcome.lateral else outcome.issues
            issues += [issue.model_copy(update={"source": image.source.name}) for issue in found]
        results = tuple(result for result, _ in scored)
        report = Report(
            id=report_id,
            status="complete" if scored else "rejected",
            study=study.identity,
            sources=tuple(source.name for source in study.sources),
            issues=tuple(issues),
            radiographs=results,
            triage=self._settings.triage.apply(results, issues),
            models=tuple(card.identity for card in self.cards),
            timings_ms=watch.ms,
        )
        return Analysis(report, tuple(drawing for _, drawing in scored))

    def _image(self, instance: Instance, watch: _Stopwatch, *, follow_up: bool) -> _Outcome:
        try:
            with watch.stage("decode"):
                image = read_radiograph(instance, limits=self._settings.limits)
        except InputError as error:
            return _Outcome((Issue(code=error.code, severity="rejected", message=error.message),))
        with watch.stage("qc"):
            verdict = self._qc.check(image, follow_up=follow_up)
        if (accepted := verdict.accepted) is None:
            return _Outcome(verdict.issues, lateral=verdict.lateral)
        with watch.stage("segmentation"):
            anatomy = self._segmentation.segment(accepted.film)
        if anatomy.lungs.mean() < _FEWEST_LUNG_SHARE:
            return _Outcome((_NO_LUNGS,))
        with watch.stage("classification"):
            reading = self._cxr.read(accepted.film, anatomy, sides_known=accepted.sides_known)
        ratio = None
        if reason := self._segmentation.why_no_ratio(anatomy, accepted.view):
            reading.withheld["cardiothoracic_ratio"] = reason
        else:
            ratio = round(segmentation.cardiothoracic_ratio(anatomy), 3)
        result = RadiographResult(
            source=instance.source.name,
            sop_instance_uid=instance.sop_instance_uid,
            view=accepted.view,
            view_from=accepted.view_from,
            ap_probability=accepted.ap_probability,
            pneumonia=reading.pneumonia,
            classes=reading.classes,
            findings=reading.findings,
            opacity=reading.opacity,
            cardiothoracic_ratio=ratio,
            withheld=reading.withheld,
            unvalidated=reading.unvalidated,
            notes=explain(reading),
        )
        drawing = Drawing.of(accepted.film, anatomy, reading.heat)
        doubts = () if anatomy.both_lungs_found else (ONE_LUNG,)
        return _Outcome(image.issues + verdict.issues + doubts, (result, drawing))
