import pytest

from calibration import timing
from tests.backends.trt.conftest import quick_rig, rig  # noqa: F401
from tests.calibration import toys


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(timing, "TIMED_S", 0)


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    return toys.frames(tmp_path_factory.mktemp("cells"))


@pytest.fixture(scope="session")
def finder(tmp_path_factory):
    return toys.detector(tmp_path_factory.mktemp("finder") / "finder.onnx")
