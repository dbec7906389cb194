"""What this CPU makes of ONNX Runtime's integer kernels."""

import platform
from functools import cache

import cv2
import numpy as np
import onnxruntime
from onnx import parser

PROVIDERS = ["CPUExecutionProvider"]
CV_CPU_AVX_512F = 13  # OpenCV's Python binding does not name it.
onnxruntime.disable_telemetry_events()


@cache
def integer_kernels_saturate() -> bool:
    """x86 without VNNI adds pairs of products in 16 bits. Ask for a sum that does not fit."""
    probe = parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19]>
        probe (uint8[4, 64] a, int8[64, 16] b) => (int32[4, 16] c) { c = MatMulInteger(a, b) }
    """)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options, PROVIDERS)
    feed = {"a": np.full((4, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    return bool((session.run(None, feed)[0] != 64 * 255 * 127).any())


def favours_float() -> bool:
    """With AVX-512 but no VNNI, float kernels outrun the integer ones that cannot saturate."""
    return integer_kernels_saturate() and cv2.checkHardwareSupport(CV_CPU_AVX_512F)


def cpu_kind() -> str:
    """CPUs of one kind agree on whether INT8 is worth having."""
    return platform.machine() + (" with AVX-512 and no VNNI" if favours_float() else "")
