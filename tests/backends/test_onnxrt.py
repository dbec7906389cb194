from collections import Counter

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from edge.backends.base import Job
from edge.backends.onnxrt.backend import lower
from edge.backends.onnxrt.runner import OnnxRuntimeRunner, session_options
from edge.graph.candidates import decode_only_likely
from edge.graph.edit import clone
from edge.graph.integer import to_integer_kernels
from edge.graph.respelling import (
    enlarge_by_copying,
    fuse_siblings,
    shuffle_by_transposing,
    spell_out_softmax,
    widen_narrow,
)
from edge.graph.stem import regroup_stem
from edge.model.file import load_model
from tests.doubles.models import parse


@pytest.fixture(scope="module")
def model():
    return load_model("uav-det")


@pytest.fixture(scope="module")
def images(scene):
    return cv2.resize(scene, (640, 352))[None]


def kernels(model, folder):
    options = session_options(1)
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    onnxruntime.InferenceSession(
        lower(Job(model, "int8", min_score=0.25)).SerializeToString(), options
    )
    return Counter(node.op_type for node in onnx.load(folder / "optimised.onnx").graph.node)


def test_a_convolution_whose_shape_is_read_still_gets_an_integer_kernel(tmp_path):
    assert kernels(load_model("srgan-x4"), tmp_path)["QLinearConv"] == 20


@pytest.mark.parametrize("name", ["lmafn-x3", "deblurnet"])
def test_widening_grouped_and_narrow_convolutions_changes_no_bit(name, scene):
    plain = to_integer_kernels(Job(load_model(name), "int8").graph(half=False), signed=False)
    respelt, images = widen_narrow(clone(plain)), scene[None, 300:340, 600:664].copy()
    assert len(respelt.graph.node) > len(plain.graph.node)
    assert np.array_equal(*(OnnxRuntimeRunner(graph)(images)[0] for graph in (plain, respelt)))


@pytest.mark.parametrize("name", ["lmafn-x3", "deblurnet"])
def test_shuffling_pixels_by_transposing_changes_no_bit(name, scene):
    plain = Job(load_model(name), "fp32").graph(half=False)
    respelt = shuffle_by_transposing(clone(plain))
    kinds = [{node.op_type for node in graph.graph.node} for graph in (plain, respelt)]
    assert kinds[0] - kinds[1] == {"DepthToSpace"}
    images = np.stack([scene[300:340, 600:664], scene[200:240, 300:364]])
    assert np.array_equal(*(OnnxRuntimeRunner(graph)(images)[0] for graph in (plain, respelt)))


def test_every_quantised_convolution_gets_an_integer_kernel(model, tmp_path):
    kinds = kernels(model, tmp_path)
    # All but the six of the three SE blocks, which read one vector each.
    assert kinds["Conv"] + kinds["FusedConv"] <= 6
    assert kinds["QLinearConv"] > 50 and kinds["Relu"] <= 3 and not kinds["Resize"]


@pytest.mark.parametrize("signed", [False, True])
def test_both_integer_spellings_follow_the_float_model(model, images, signed):
    exact = OnnxRuntimeRunner(lower(Job(model, "fp32")))(images)[1]
    graph = to_integer_kernels(Job(model, "int8").graph(half=False), signed)
    scores = OnnxRuntimeRunner(graph)(images)[1]
    assert 0 < np.abs(scores - exact)[exact > 0.25].mean() < 0.03


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("min_score", [0.01, 0.25, 1.0])
def test_skipping_unlikely_cells_loses_no_candidate(model, images, min_score, precision):
    dense = OnnxRuntimeRunner(lower(Job(model, precision)))(images)
    sparse = OnnxRuntimeRunner(lower(Job(model, precision, min_score=min_score)))(images)
    assert sparse[1].size < dense[1].size / 2
    for whole, cut in zip(dense, sparse, strict=True):
        np.testing.assert_allclose(
            cut[sparse[1] >= min_score], whole[dense[1] >= min_score], atol=1e-3
        )


@pytest.mark.parametrize(
    ("rewrite", "signed"),
    [
        (regroup_stem, False),
        (fuse_siblings, False),
        (enlarge_by_copying, False),
        (enlarge_by_copying, True),
    ],
)
def test_a_respelling_changes_no_bit(model, images, rewrite, signed):
    plain = to_integer_kernels(Job(model, "int8").graph(half=False), signed)
    respelt = rewrite(clone(plain))
    assert len(respelt.graph.node) != len(plain.graph.node)
    for before, after in zip(
        *(OnnxRuntimeRunner(g)(images) for g in (plain, respelt)), strict=True
    ):
        assert np.array_equal(before, after)


@pytest.mark.parametrize("signed", [False, True])
def test_cells_are_screened_in_integers_of_either_sign(model, images, signed):
    dense = to_integer_kernels(Job(model, "int8").graph(half=False), signed)
    sparse = decode_only_likely(clone(dense), model.description.gates, 0.1)
    assert "QLinearConv" in {node.op_type for node in sparse.graph.node}
    whole, cut = (OnnxRuntimeRunner(graph)(images)[1] for graph in (dense, sparse))
    assert (whole >= 0.1).any() and cut.size < whole.size / 4
    np.testing.assert_allclose(cut[cut >= 0.1], whole[whole >= 0.1], atol=1e-5)


def test_a_softmax_spelt_out_survives_large_logits():
    graph = parse("(float[1, 3, 2] images) => (float[] y) { y = Softmax<axis = 1>(images) }")
    logits = np.float32([[[500, 0], [500, np.log(3)], [-500, -500]]])
    (shares,) = OnnxRuntimeRunner(spell_out_softmax(graph))(logits)
    assert graph.graph.node[-1].op_type == "Div"
    np.testing.assert_allclose(shares, [[[0.5, 0.25], [0.5, 0.75], [0, 0]]], atol=1e-6)
