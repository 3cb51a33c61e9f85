"""A pipeline without models. As a program, it serves with that pipeline on a free port."""

import os
import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np

from gateway.pictures import Drawing
from gateway.server import run
from gateway.settings import Settings
from hilum_core.cards import Card, Training
from hilum_core.report import PRIORITIES, RadiographResult, Report, Triage

SECRET = "DOE^JANE"
DRAWING = Drawing(
    film=np.arange(256, dtype=np.uint8).reshape(16, 16),
    labels=np.eye(16, dtype=np.uint8),
    heat=np.array([], np.float16),
    aspect=np.array(1.0),
    placement=np.array([64, 48, 0, 64, 0, 48, 0]),
)


class StandIn:
    """Does what the accession number starts with: a priority, `reject`, `fault` or `crash`."""

    cards = (
        Card(
            name="stand-in",
            version="1",
            sha256="0" * 64,
            summary="No model.",
            inputs={},
            outputs={},
            training=Training(recipe="none", options={}, data=()),
            terms="None.",
        ),
    )

    def __init__(self):
        self.started = threading.Event()
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.faulty = True
        self.calls = []

    def analyze(self, study, *, report_id, follow_up=False):
        contents = [instance.source.path.read_bytes() for instance in study.instances]
        self.calls.append(SimpleNamespace(id=report_id, follow_up=follow_up, contents=contents))
        self.started.set()
        self.may_finish.wait()
        order = (study.identity.accession_number or "").partition("-")[0]
        if order == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "fault" and self.faulty:
            raise ValueError(f"Cannot analyse {SECRET}")
        results = tuple(
            RadiographResult(
                source=each.source.name,
                view="PA",
                view_from="tags",
                ap_probability=0.0,
                pneumonia=None,
            )
            for each in study.instances
            if order != "reject"
        )
        priority = order if order in PRIORITIES else "routine"
        report = Report(
            id=report_id,
            status="complete" if results else "rejected",
            study=study.identity,
            sources=tuple(source.name for source in study.sources),
            issues=study.issues,
            radiographs=results,
            triage=Triage(priority=priority if results else None),
        )
        return SimpleNamespace(report=report, drawings=(DRAWING,) * len(results))


if __name__ == "__main__":
    pipeline = StandIn()
    if "--hang" in sys.argv:
        pipeline.may_finish.clear()
    run(Settings(), host="127.0.0.1", port=0, pipeline=pipeline)
