import os
from importlib.resources import files
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("HILUM_TEST_DATA")
    if not folder:
        pytest.skip("HILUM_TEST_DATA does not name the folder of real images")
    return Path(folder)


@pytest.fixture(scope="session")
def real_film():
    """A real PA chest radiograph, from the pydicom-data package."""
    return Path(str(files("data_store") / "data" / "RG1_UNCR.dcm"))
