"""OpenVINO on the CPU, for float networks. ONNX Runtime is quicker at INT8, and keeps those."""

from dataclasses import replace

from edge.backends.agreement import compare
from edge.backends.base import Job, Precision, Runner
from edge.backends.onnxrt.backend import OnnxRuntimeBackend
from edge.backends.ov.runner import OpenVinoRunner, import_openvino
from edge.pipeline.geometry import padded_to, resize
from edge.sources.demo.flight import DemoFlight


class OpenVinoBackend(OnnxRuntimeBackend):
    name = "openvino"
    device = "CPU, with INT8 on onnxruntime"

    def __init__(self) -> None:
        super().__init__()
        import_openvino()

    def best_precision(self, job: Job) -> Precision:
        """16 bits only where they come as close to ONNX Runtime as an FP32 engine must."""
        job = replace(job, precision=super().best_precision(job))
        told, nodes = job.model.description, job.model.onnx.graph.node
        # OpenVINO cannot be told to spare single filters, whose loss a sample might not show.
        delicate = any(node.op_type == "Conv" and node.name in told.float_nodes for node in nodes)
        if job.precision != "fp32" or delicate:
            return job.precision
        size_wh = (640, 360) if told.task == "detect" else (told.working_size_px or 128,) * 2
        size_wh = told.input_wh or padded_to(size_wh, told.stride)
        images = resize(DemoFlight(hazy=told.task == "dehaze").render(0), size_wh)[None]
        exact = super().load(replace(job, min_score=0), 1)(images)
        halved = self.load(replace(job, precision="fp16"), 1)(images)
        return "fp16" if compare(job, [halved], [exact])[0] else "fp32"

    def load(self, job: Job, lanes: int) -> Runner:
        if job.precision == "int8":
            return super().load(job, lanes)
        return OpenVinoRunner(job.graph(half=False), job.precision == "fp16", lanes, job.model.name)
