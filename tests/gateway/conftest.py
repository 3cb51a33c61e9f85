import itertools
from contextlib import ExitStack

import numpy as np
import pytest
from fastapi.testclient import TestClient
from pydicom.uid import generate_uid

from gateway.app import create_app
from gateway.roles import Role
from gateway.settings import Settings
from tests.dicom_factory import write_dicom
from tests.gateway.stand_in import StandIn


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def pipeline():
    return StandIn()


@pytest.fixture
def start(data_dir, pipeline):
    """Start a gateway with these settings, stopping the last one. Its client is an admin."""
    starts = itertools.count()
    with ExitStack() as running:

        def start(limits=None, **server):
            running.close()
            settings = Settings(data_dir=data_dir, limits=limits or {}, server=server)
            app = create_app(settings, pipeline=pipeline)
            key = app.state.desk.keys.create(f"admin-{next(starts)}", Role.ADMIN)
            client = TestClient(app, headers={"Authorization": f"Bearer {key}"})
            running.enter_context(client)
            running.callback(pipeline.may_finish.set)
            return client

        yield start


@pytest.fixture
def client(start):
    return start()


@pytest.fixture
def desk(client):
    return client.app.state.desk


@pytest.fixture
def key(desk):
    """Make a key with this role, as headers."""
    names = itertools.count()
    return lambda role: {
        "Authorization": f"Bearer {desk.keys.create(f'key-{next(names)}', Role(role))}"
    }


@pytest.fixture
def dicom(tmp_path):
    """Make a small radiograph's bytes: a new study with new pixels, unless the tags say."""
    seeds = itertools.count()

    def dicom(accession="A1", shape=(64, 48), **tags):
        path = tmp_path / "made.dcm"
        pixels = np.random.default_rng(next(seeds)).integers(0, 4096, shape, np.uint16)
        fresh = {"StudyInstanceUID": generate_uid(), "SOPInstanceUID": generate_uid()}
        write_dicom(
            path, pixels, **fresh | {"AccessionNumber": accession, "PatientID": "P1"} | tags
        )
        return path.read_bytes()

    return dicom
