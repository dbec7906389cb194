"""Our code runs on the double, which has only the names that it needs. Here they meet NVIDIA's."""

import inspect
import json
import os
import re
import subprocess
from enum import EnumMeta
from pathlib import Path

import pytest

from edge.backends.trt.engine import DTYPES
from tests.doubles import tensorrt
from tests.doubles.installed import installed, python_for
from tests.support import ROOT

CONSTRUCTED = {"Builder", "OnnxParser", "Runtime"}


@pytest.fixture(scope="module", params=["10.3", "10.16", "11.5"])
def real(request):
    paths = {
        "PYTHONPATH": installed(f"tensorrt-{request.param}"),
        "LD_LIBRARY_PATH": installed("stand-ins"),
    }
    command = [python_for(f"tensorrt-{request.param}"), Path(__file__).with_name("signatures.py")]
    offered = json.loads(subprocess.check_output(command, env=os.environ | paths))
    assert offered["version"].startswith(f"{request.param}.")
    return offered


def mismatches(path, ours, theirs):
    if theirs is None:
        yield path
    elif isinstance(ours, type):
        members = ours.__members__ if isinstance(ours, EnumMeta) else vars(ours)
        for name, member in members.items():
            if not name.startswith("_") or (name == "__init__" and path in CONSTRUCTED):
                yield from mismatches(f"{path}.{name}", member, theirs.get(name))
    elif inspect.isfunction(ours):
        given = list(inspect.signature(ours).parameters)[1:]
        if not any(
            [name.rstrip("=") for name in overload[: len(given)]] == given
            and all(name.endswith("=") for name in overload[len(given) :])
            for overload in theirs
        ):
            yield f"{path}({', '.join(given)}) is not among {theirs}"
    elif (inspect.ismemberdescriptor(ours) and theirs != "settable") or (
        isinstance(ours, property) and theirs not in ("readable", "settable")
    ):
        yield f"{path} is {theirs}"


def test_double_has_only_real_names_and_arguments(real):
    found = {
        mismatch
        for name, kind in vars(tensorrt).items()
        if isinstance(kind, type) and kind.__module__ == tensorrt.__name__ and name != "Rig"
        for mismatch in mismatches(name, kind, real["classes"].get(name))
    }
    assert found == (tensorrt.ONLY_IN_10 if real["version"].startswith("11") else set())
    assert set(DTYPES) <= set(real["classes"]["DataType"])


def test_source_names_only_real_classes_and_constants(real):
    missing = {
        (file.name, f"{kind}.{member}")
        for file in (ROOT / "edge/backends/trt").glob("*.py")
        for kind, member in re.findall(r"trt\.([A-Z]\w+)(?:\.(\w+))?", file.read_text())
        if (member or "__init__") not in real["classes"].get(kind, ())
    }
    assert missing <= {("versions.py", name) for name in tensorrt.ONLY_IN_10}
