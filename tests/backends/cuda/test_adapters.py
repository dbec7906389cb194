"""Both adapters keep one contract: through the real libraries over a stand-in driver, or a GPU."""

import json
import os
import subprocess
from ctypes.util import find_library
from importlib import import_module

import pytest

from tests.backends.cuda import contract
from tests.doubles.cuda import FakeCuda
from tests.doubles.installed import installed, python_for
from tests.support import ROOT

CUDA_PYTHONS = ["cuda-python-12.6", "cuda-python-12.9", "cuda-python-13"]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder, rest = tmp_path_factory.mktemp("driver"), installed("stand-ins")
    compiler = ["gcc", "-shared", "-fPIC", ROOT / "tests/doubles/libcuda.c", "-olibcuda.so.1"]
    linker = [f"-Wl,-soname,libcuda.so.1,--no-as-needed,-rpath,{rest}", f"-L{rest}", "-lcuda_rest"]
    subprocess.run([*compiler, *linker], cwd=folder, check=True)
    return folder


def report(library, **variables):
    if library != "pycuda":
        variables["PYTHONPATH"] = installed(library)
    command = [python_for(library), "-m", contract.__name__]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout), done.stderr.decode()


@pytest.mark.parametrize("library", [*CUDA_PYTHONS, "pycuda"])
def test_real_library_keeps_the_contract(library, driver):
    facts, remarks = report(library, LD_LIBRARY_PATH=driver)
    assert library.startswith(facts["library"])
    assert list(facts["gpu"].values()) == ["Fake Orin", [8, 7], 4 << 30, True, 12060]
    assert facts["live_objects"] == 0
    assert facts["ticks"] > 0
    if library == "pycuda":
        assert (facts["graph_launches"], remarks) == (0, "")
    else:
        assert facts["graph_launches"] == 2
        assert remarks.count("Running without a CUDA graph") == 1


@pytest.mark.parametrize("library", [CUDA_PYTHONS[0], "pycuda"])
def test_missing_device_gets_a_remedy(library, driver):
    refusal = report(library, LD_LIBRARY_PATH=driver, FAKE_NO_DEVICE="1")[0]["refusal"]
    assert "cuInit" in refusal and "uav-edge doctor" in refusal


@pytest.mark.skipif(find_library("cuda") is not None, reason="this machine has a driver")
@pytest.mark.parametrize("library", [*CUDA_PYTHONS, "pycuda"])
def test_missing_driver_gets_a_remedy(library):
    refusal = report(library)[0]["refusal"]
    assert "libcuda.so.1" in refusal if library == "pycuda" else "no NVIDIA driver" in refusal


def test_double_keeps_the_contract():
    contract.keep(cuda := FakeCuda())
    assert not cuda.memory and not cuda.queues


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("library", "module", "name"),
    [("cuda.bindings", "cuda_python", "CudaPython"), ("pycuda", "py_cuda", "PyCuda")],
)
def test_gpu_keeps_the_contract(library, module, name):
    pytest.importorskip(library)
    cuda = getattr(import_module(f"edge.backends.cuda.{module}"), name)()
    contract.keep(cuda)
    contract.survive_refusals(cuda)
