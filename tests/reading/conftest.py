import pytest


@pytest.fixture
def dcm(tmp_path):
    return tmp_path / "a.dcm"
