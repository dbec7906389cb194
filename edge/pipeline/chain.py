"""A whole frame on the GPU: one upload, then glue and networks by turns, in one launch."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.backends.base import Job, Precision
from edge.backends.chain import ChainingBackend, ChainRunner, Route, Step
from edge.detections import Detections
from edge.graph.glue import BATCH, Glue, Planes
from edge.model.description import DETECTOR_OUTPUTS, ENHANCER_OUTPUT, INPUT
from edge.pipeline.correction import Corrector
from edge.pipeline.detector import Detector
from edge.pipeline.geometry import Size
from edge.pipeline.links import (
    SWITCHES,
    Corrected,
    DevicePicture,
    Link,
    Restored,
    Switched,
    UploadedBgr,
    UploadedYuv,
    view_canvases,
)
from edge.pipeline.restorer import Restorer
from edge.pipeline.settings import Settings
from edge.pipeline.stage import Flow, Stage
from edge.pipeline.timing import Stopwatch
from edge.pipeline.views import Views
from edge.sources.base import ArrayPicture, Picture

Outcome = tuple[Picture, tuple[str, ...], Detections | None, bool]
"""The enhanced picture, the enhancers applied, the objects, and whether a cap left any out."""


class Layout:
    """A route for each size and each combination of enhancers, over one set of steps."""

    def __init__(
        self,
        enhancers: Sequence[Corrector | Restorer],
        detector: Detector | None,
        settings: Settings,
        flow: Flow,
        frame_wh: Size,
    ) -> None:
        self.detector, self.frame_wh = detector, frame_wh
        self.tasks = [stage.description.task for stage in enhancers]
        self.links: list[Link] = []
        self.views: dict[int, Views] = {}
        self._precision: Precision = "fp32" if settings.precision == "fp32" else "fp16"

        self.upload = UploadedYuv(frame_wh, flow.yuv) if flow.yuv else UploadedBgr(frame_wh)
        picture: DevicePicture = self.upload
        parts, auto = [], settings.enhances_automatically
        for index, stage in enumerate(enhancers):
            prefix, arriving, glue = f"{index}/", replace(flow, size_wh=picture.size_wh), Glue()
            link = (
                Corrected(stage, arriving, prefix, picture)
                if isinstance(stage, Corrector)
                else Restored(stage, arriving, prefix, picture)
            )
            self.links.append(link)
            steps = self._fed(stage, arriving, prefix, glue, link.canvases(glue))
            parts.append(Route(steps, link.outputs))
            picture = Switched(link, picture, index, len(enhancers)) if auto else link

        self.routes: dict[tuple[tuple[bool, ...], int], Route] = {}
        for size_px in settings.sizes_px:
            ending = self._ending(picture, replace(flow, size_px=size_px))
            for on in itertools.product((True, False) if auto else (True,), repeat=len(parts)):
                taken = [*itertools.compress(parts, on), ending]
                self.routes[on, size_px] = Route(
                    tuple(step for part in taken for step in part.steps),
                    tuple(name for part in taken for name in part.outputs),
                )

    def _ending(self, picture: DevicePicture, flow: Flow) -> Route:
        glue, prefix = Glue(), f"{flow.size_px}px/"
        if not self.detector:
            whole, name = picture.planes(glue, picture.size_wh), prefix + ENHANCER_OUTPUT
            return Route((self._glue_step(glue, whole, name, "the picture"),), (name,))
        views = self.views[flow.size_px] = self.detector.views(self.frame_wh, flow)
        steps = self._fed(self.detector, flow, prefix, glue, view_canvases(glue, views, picture))
        return Route(steps, tuple(prefix + name for name in DETECTOR_OUTPUTS))

    def _fed(
        self, stage: Stage, flow: Flow, prefix: str, glue: Glue, canvases: list[Planes]
    ) -> tuple[Step, Step]:
        """The glue that makes a network's input, then the network."""
        repeats = -(-len(canvases) // stage.batch(flow))
        spare = repeats * stage.batch(flow) - len(canvases)
        batches = glue.join(canvases + canvases[:1] * spare, BATCH)
        feeder = self._glue_step(glue, batches, prefix + INPUT, stage.job.model.name)
        return feeder, Step(stage.job_for(flow), prefix, repeats)

    def _glue_step(self, glue: Glue, planes: Planes, output: str, reader: str) -> Step:
        width, height = planes.size_wh
        model = glue.finish(planes, output, f"glue to {reader} ({width}x{height})")
        sides = model.onnx.graph.input[0].type.tensor_type.shape.dim
        batch, rows, columns, channels = (side.dim_value for side in sides)
        return Step(Job(model, self._precision, (batch, rows, columns, channels)))


@dataclass(frozen=True)
class Chain:
    layout: Layout
    runner: ChainRunner

    @classmethod
    def load(cls, backend: ChainingBackend, layout: Layout, lanes: int) -> "Chain | None":
        runner = backend.load_chain(list(layout.routes.values()), lanes)
        return cls(layout, runner) if runner else None

    def __call__(
        self, picture: Picture, flow: Flow, tasks: frozenset[str] | None, watch: Stopwatch
    ) -> Outcome | None:
        """Apply the enhancers that do these `tasks`, or all, and detect. None for an odd frame."""
        layout, size_px = self.layout, flow.size_px
        with watch.stage("convert"):
            inputs = layout.upload.inputs(picture)
        if not inputs:
            return None
        on = tuple(tasks is None or task in tasks for task in layout.tasks)
        route, switches = layout.routes[on, size_px], np.array(on, np.float32).reshape(1, -1, 1, 1)
        with watch.stage("gpu"):
            buffers = self.runner(route, {**inputs, SWITCHES: switches})
        enhanced = tuple(itertools.compress(layout.tasks, on))
        if not layout.detector:
            whole = buffers[route.outputs[-1]][0]
            return ArrayPicture(whole, picture.colorspace), enhanced, None, False
        for link in itertools.compress(layout.links, on):
            picture = link.on_host(picture, {name: buffers[name] for name in link.outputs})
        with watch.stage("suppress"):
            views, names = layout.views[size_px], route.outputs[-len(DETECTOR_OUTPUTS) :]
            seen = list(zip(*(buffers[name][: len(views)] for name in names), strict=True))
            return picture, enhanced, *layout.detector.objects(views, seen)
