"""A job's graph, as TensorRT gets it."""

from onnx import ModelProto

from edge.backends.base import Job
from edge.errors import ModelError
from edge.graph.candidates import MAX_TOP_K, keep_best
from edge.graph.precision import strip_within_silu
from edge.graph.static import fold_shapes
from edge.model.description import DETECTOR_OUTPUTS


def is_glue(job: Job) -> bool:
    return job.model.description.task == "glue"


def input_size(job: Job) -> tuple[int, tuple[int, int]]:
    """The number of images, and their width and height."""
    if job.shape is None:
        raise ValueError("An engine has one input size, so its job needs a shape.")
    return job.shape[0], (job.shape[2], job.shape[1])


def size_label(job: Job) -> str:
    batch, (width, height) = input_size(job)
    return f"{width}x{height}" if batch == 1 else f"{batch}x{width}x{height}"


def lower(job: Job, half: bool, dense: bool = False) -> ModelProto:
    """Every shape is static, as a CUDA graph needs. Unless `dense`, few candidates come out."""
    graph = strip_within_silu(job.graph(half))
    shapes = fold_shapes(graph)
    if any(output.name not in shapes for output in graph.graph.output):
        raise ModelError(
            f"The output sizes of {job.model.name} do not follow from its input size, as TensorRT "
            "needs. Export it again, or pass --backend onnxruntime."
        )
    if job.model.description.task == "detect" and not dense:
        keep_best(graph, min(MAX_TOP_K, shapes[DETECTOR_OUTPUTS[1]][1]))
    return graph
