"""`/v1/studies`: send a study, read its report and pictures, erase it."""

import asyncio
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response

from gateway.api.access import Admin, AnyCaller, Caller, Sender, TheDesk
from gateway.api.openapi import LOCATION, PNG, UPLOAD, problems
from gateway.api.prefer import Preference
from gateway.api.problems import RefusalError
from gateway.api.uploads import receive_files
from gateway.desk import Desk
from gateway.intake import one_study
from gateway.pictures import Drawing
from gateway.records.studies import WAITING
from hilum_core.report import Report
from hilum_core.study import Source

router = APIRouter(prefix="/v1/studies", tags=["studies"])

_Id = Annotated[str, fastapi.Path(alias="id")]
_Index = Annotated[int, fastapi.Path(ge=0, description="In the report's `radiographs`, from 0.")]


@router.post(
    "",
    status_code=201,
    openapi_extra=UPLOAD,
    responses={
        201: {"description": "The final report: complete, rejected or failed", "headers": LOCATION},
        202: {"description": "Stored, but not final yet", "model": Report, "headers": LOCATION},
        **problems(400, 401, 403, 408, 410, 413, 415, 422, 429, 507),
    },
)
async def send_study(request: Request, response: Response, caller: Sender, desk: TheDesk) -> Report:
    """Send one study. The same instances again give the same study."""
    async with request.app.state.admission.place() as scratch:
        sources = await receive_files(request, scratch, desk)
        report = await asyncio.to_thread(_submit, desk, caller, sources, scratch)
    rules = desk.settings.server
    preference = Preference.parse(request.headers.getlist("prefer"))
    if report.status in WAITING and (patience_s := preference.patience_s(rules)):
        latest = await desk.wait(report.id, timeout_s=patience_s)
        if latest is None:
            raise RefusalError(410, "study_erased", "The study was erased before it was finished.")
        report = latest
    final = report.status not in WAITING
    response.status_code = 201 if final else 202
    response.headers["Location"] = request.url_for("read_study", id=report.id).path
    if applied := preference.applied(rules, final=final):
        response.headers["Preference-Applied"] = applied
    return report


@router.get("/{id}", responses=problems(401, 404))
def read_study(study_id: _Id, caller: AnyCaller, desk: TheDesk) -> Report:
    """The report, whatever its status. A submitter finds only the studies that it sent."""
    report = desk.records.report(study_id, sender=caller.confined_to)
    if report is None:
        raise _no_study()
    return report


@router.delete("/{id}", status_code=204, responses=problems(401, 403, 404))
def erase_study(study_id: _Id, _caller: Admin, desk: TheDesk) -> None:
    """Erase the study's report, files and pictures, even while it is being analysed."""
    if not desk.erase(study_id):
        raise _no_study()


@router.get(
    "/{id}/radiographs/{index}/overlay.png",
    response_class=Response,
    responses=PNG | problems(401, 404, 422),
)
def read_overlay(study_id: _Id, index: _Index, caller: AnyCaller, desk: TheDesk) -> Response:
    """The film with what was found drawn on it."""
    return Response(_drawing(study_id, index, caller, desk).overlay_png(), media_type="image/png")


@router.get(
    "/{id}/radiographs/{index}/masks.png",
    response_class=Response,
    responses=PNG | problems(401, 404, 422),
)
def read_masks(study_id: _Id, index: _Index, caller: AnyCaller, desk: TheDesk) -> Response:
    """Labels on the source image's own grid: 1 right lung, 2 left lung, 3 heart."""
    return Response(_drawing(study_id, index, caller, desk).masks_png(), media_type="image/png")


def _submit(desk: Desk, caller: Caller, sources: list[Source], scratch: Path) -> Report:
    study = one_study(sources, scratch=scratch, limits=desk.settings.limits)
    return desk.submit(study, sender=caller.key_id)


def _drawing(study_id: str, index: int, caller: Caller, desk: Desk) -> Drawing:
    report = read_study(study_id, caller, desk)
    drawing = desk.drawing(report.id, index) if index < len(report.radiographs) else None
    if drawing is None:
        raise RefusalError(
            404, "radiograph_not_found", "The report has no analysed radiograph at this index."
        )
    return drawing


def _no_study() -> RefusalError:
    return RefusalError(404, "study_not_found", "No study that this key may read has this id.")
