"""ONNX Runtime on the CPU."""

from onnx import ModelProto

from edge.backends.base import Backend, Job, Precision, Runner
from edge.backends.onnxrt import cpu
from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.device.machine import usable_cores
from edge.graph.candidates import decode_only_likely
from edge.graph.integer import PREFERS_SIGNED, to_integer_kernels
from edge.graph.respelling import (
    enlarge_by_copying,
    fuse_siblings,
    shuffle_by_transposing,
    spell_out_prelu,
    spell_out_softmax,
    widen_narrow,
)
from edge.graph.stem import regroup_stem


def lower(job: Job) -> ModelProto:
    """The graph as this CPU runs it fastest."""
    graph = job.graph(half=job.precision == "fp16")
    if job.precision == "int8":
        to_integer_kernels(graph)
        enlarge_by_copying(graph)
        if not PREFERS_SIGNED:
            fuse_siblings(graph)
            widen_narrow(graph)
        if job.model.description.stride % 4 == 0:
            regroup_stem(graph)
    shuffle_by_transposing(graph)
    spell_out_prelu(graph)
    spell_out_softmax(graph)
    if job.model.description.gates and job.min_score:
        decode_only_likely(graph, job.model.description.gates, job.min_score)
    return graph


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"
    device = "CPU"
    fixed_shapes = False
    float_precision = "fp32"

    def __init__(self) -> None:
        # A frame on each core beats all cores on one frame: no core waits for another.
        self.lanes = usable_cores()

    def best_precision(self, job: Job) -> Precision:
        """Float, if INT8 is no faster on such a CPU: by calibration's timing, or as a rule."""
        timing = job.model.description.accuracy.get("int8", {}).get("timing", {})
        where = timing.get("backend"), timing.get("architecture")
        alike = where == (OnnxRuntimeBackend.name, cpu.cpu_kind())
        worthwhile = timing["worthwhile"] if alike else not cpu.favours_float()
        return job.precision if worthwhile else self.float_precision

    def load(self, job: Job, lanes: int) -> Runner:
        return OnnxRuntimeRunner(lower(job), max(1, usable_cores() // lanes), job.model.name)
