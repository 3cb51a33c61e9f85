"""`/v1/worklist`: what to read next."""

from typing import Annotated

from fastapi import APIRouter, Query

from gateway.api.access import AnyCaller, TheDesk
from gateway.api.openapi import problems
from gateway.records.worklist import WorklistPage, WorklistQuery

router = APIRouter(tags=["worklist"])


@router.get("/v1/worklist", responses=problems(401, 422))
def read_worklist(
    query: Annotated[WorklistQuery, Query()], caller: AnyCaller, desk: TheDesk
) -> WorklistPage:
    """Studies by priority, then oldest first. A submitter sees only those that it sent."""
    return desk.worklist.page(query, sender=caller.confined_to)
