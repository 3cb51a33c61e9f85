"""The HTTP application, put together."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gateway.api import openapi, problems, studies, system, worklist
from gateway.api.admission import Admission
from gateway.api.edge import Edge
from gateway.desk import Desk
from gateway.folder import DataFolder
from gateway.records.database import open_database
from gateway.settings import Settings
from gateway.worker import Analyzer
from hilum_core.report import INTENDED_USE


def create_app(settings: Settings, pipeline: Analyzer | None = None) -> FastAPI:
    """Take the data folder and start the worker; the app's shutdown lets go of both.

    This happens here, not at the app's start, so that a refusal is a `HilumError` for the caller.
    """
    with ExitStack() as opening:
        folder = DataFolder(settings.data_dir)
        opening.enter_context(folder.held())
        engine = opening.enter_context(open_database(folder.database))
        desk = Desk(settings, pipeline or _load_pipeline(settings), folder, engine)
        opening.enter_context(desk.staffed())
        resources = opening.pop_all()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        # A thread for each upload that is let in, so that slow ones cannot delay a refusal.
        threads = ThreadPoolExecutor(settings.server.waiting_studies + 4)
        asyncio.get_running_loop().set_default_executor(threads)
        try:
            yield
        finally:
            await asyncio.to_thread(resources.close)

    app = FastAPIOffline(
        title="Hilum",
        version=version("hilum"),
        description=INTENDED_USE,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's OpenTelemetry would export query strings and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=problems.HANDLERS,
    )
    app.state.desk = desk
    app.state.admission = Admission(desk)
    app.add_middleware(Edge, metrics=desk.metrics)
    for module in (studies, worklist, system):
        app.include_router(module.router)
    openapi.complete(app)
    return app


def _load_pipeline(settings: Settings) -> Analyzer:
    # Imported late: an app with another analyzer needs no model runtime.
    from gateway.pipeline import Pipeline

    return Pipeline(settings)
