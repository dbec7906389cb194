from collections import Counter

import numpy as np
import pytest

from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.graph.edit import clone, constants
from edge.graph.enlargers import fold_enlargers
from edge.graph.respelling import spell_out_prelu
from tests.doubles.models import parse

WIDTH = 6


def tail(steps, last_side=3, slopes=None, mode="CRD"):
    """Convolutions and pixel shuffles by turns, as EDSR and its heirs end."""
    rng, lines, weights, x = np.random.default_rng(0), [], {}, "images"

    def conv(name, count, side):
        weights[f"{name}_w"] = rng.normal(0, 0.2, (count, WIDTH, side, side)).astype(np.float32)
        weights[f"{name}_b"] = rng.normal(0, 1, count).astype(np.float32)
        lines.append(f"{name} = Conv<pads={[side // 2] * 4}>({x}, {name}_w, {name}_b)")

    for index, step in enumerate(steps):
        conv(f"wide{index}", WIDTH * step**2, 3)
        x = f"large{index}"
        lines.append(f'{x} = DepthToSpace<blocksize={step}, mode="{mode}">(wide{index})')
        if slopes:
            weights[f"slopes{index}"] = rng.uniform(-1, 2, (slopes, 1, 1)).astype(np.float32)
            lines.append(f"bent{index} = PRelu({x}, slopes{index})")
            x = f"bent{index}"
    conv("last", 3, last_side)
    body = " ".join([*lines, "y = Neg(last)"])
    return parse(f"(float[n, {WIDTH}, h, w] images) => (float[] y) {{ {body} }}", **weights)


def assert_same(graph, respelt):
    original, changed = OnnxRuntimeRunner(graph, 1), OnnxRuntimeRunner(respelt, 1)
    for size_hw in ((1, 1), (2, 3), (4, 1), (13, 9)):
        x = np.random.default_rng(1).normal(0, 1, (2, WIDTH, *size_hw)).astype(np.float32)
        np.testing.assert_allclose(changed(x)[0], original(x)[0], atol=2e-4)


@pytest.mark.parametrize("last_side", [1, 3, 9])
@pytest.mark.parametrize("steps", [(2,), (3,), (2, 2), (3, 2), (2, 2, 2)])
def test_a_linear_tail_becomes_one_convolution_and_keeps_its_borders(steps, last_side):
    folded = fold_enlargers(clone(graph := tail(steps, last_side)))
    (conv,) = (x for x in folded.graph.node if x.op_type == "Conv" and x.input[0] == "images")
    assert len(constants(folded)[conv.input[1]]) == 3 * np.prod(steps) ** 2
    assert_same(graph, folded)


def test_behind_an_activation_only_the_last_convolution_moves():
    folded = fold_enlargers(clone(graph := tail((2, 2), slopes=1)))
    kinds = " ".join(node.op_type for node in folded.graph.node)
    assert kinds == "Conv LeakyRelu DepthToSpace Conv LeakyRelu Conv DepthToSpace Neg"
    assert_same(graph, folded)


@pytest.mark.parametrize(
    ("graph", "float_nodes"),
    [(tail((2,), mode="DCR"), ()), (tail((2,), slopes=WIDTH), ()), (tail((2,)), ("last",))],
)
def test_what_cannot_be_folded_is_left(graph, float_nodes):
    folded = fold_enlargers(clone(graph), float_nodes)
    assert list(folded.graph.node) == list(graph.graph.node)


def test_a_prelu_spelt_out_takes_any_slope():
    respelt = spell_out_prelu(clone(graph := tail((2,), slopes=WIDTH)))
    assert not Counter(node.op_type for node in respelt.graph.node)["PRelu"]
    assert_same(graph, respelt)
