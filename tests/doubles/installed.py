"""What `.ci/install-jetson-checks` provides."""

import sys

from tests.support import ROOT, require


def installed(relative):
    path = ROOT / ".ci/cache/jetson" / relative
    require(path.exists(), f"{relative} is missing: run .ci/install-jetson-checks")
    return path


def python_for(library):
    old = library in ("tensorrt-10.3", "tensorrt-10.16", "cuda-python-12.6", "pycuda")
    return installed("conda/bin/python") if old else sys.executable
