import json

import onnx
import pytest
from onnx import helper

from edge.errors import ModelError
from edge.model.file import load_model
from edge.model.reading import MAX_MODEL_BYTES
from tests.doubles.foreign import NAMES, graph, saved

EXTERNAL = {"save_as_external_data": True, "location": "weights", "size_threshold": 64}


def test_weights_in_a_file_beside_the_model_are_read(tmp_path):
    path = saved(graph("yolov8"), tmp_path / "a.onnx", **EXTERNAL)
    assert load_model(path).description.class_names == NAMES
    (tmp_path / "weights").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=r"a\.onnx"):
        load_model(path)


@pytest.mark.parametrize("location", ["../weights", "absolute", "link", "missing"])
@pytest.mark.parametrize("in_function", [False, True])
def test_weights_outside_its_folder_are_never_read(tmp_path, location, in_function):
    model = onnx.load(saved(graph("yolov8"), tmp_path / "a.onnx", **EXTERNAL), None, False)
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "weights")
    table = model.graph.initializer[-1]
    table.external_data[0].value = location.replace("absolute", str(tmp_path / "weights"))
    model = graph("yolov8")
    if in_function:
        node = helper.make_node("Constant", [], ["y"], value=table)
        model.functions.append(helper.make_function("local", "f", [], ["y"], [node], []))
    else:
        model.graph.initializer[-1].CopyFrom(table)
    (folder / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="not a file in its own folder"):
        load_model(folder / "a.onnx")


@pytest.mark.parametrize("name", ["a.onnx", "weights"])
def test_an_oversized_model_is_refused_unread(tmp_path, name):
    model = onnx.load(saved(graph("yolov8"), tmp_path / "a.onnx", **EXTERNAL), None, False)
    del model.graph.initializer[-1].external_data[1:]  # Without a length, it is the whole file.
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / name).open("r+b") as file:
        file.truncate(100 * MAX_MODEL_BYTES)  # Sparse, and more than would fit in memory.
    with pytest.raises(ModelError, match=r"takes 100\.0 GiB, and the limit is 1 GiB"):
        load_model(tmp_path / "a.onnx")


@pytest.mark.parametrize("notes", [b"", json.dumps({"names": NAMES}).encode()])
def test_an_engine_is_called_one_even_behind_ultralytics_notes(tmp_path, notes):
    prefix = notes and len(notes).to_bytes(4, "little") + notes
    (tmp_path / "a.engine").write_bytes(prefix + b"ftrt" + bytes(100))
    with pytest.raises(ModelError, match=r"is a TensorRT engine.*Give the ONNX file"):
        load_model(tmp_path / "a.engine")
