"""Frames in, results out."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from edge.backends.base import Job
from edge.backends.chain import ChainingBackend
from edge.backends.choice import open_backend
from edge.errors import InputError
from edge.forgiving import forgiving
from edge.health import Health
from edge.model.file import Model, load_model
from edge.pipeline.chain import Chain, Layout, Outcome
from edge.pipeline.detector import Detector, settings_for
from edge.pipeline.enhancement import (
    AUTOMATIC_ENHANCERS,
    Enhancement,
    MeasuredPicture,
    load_enhancer,
)
from edge.pipeline.overlap import overlapped
from edge.pipeline.result import Result
from edge.pipeline.settings import DEFAULT_DETECTOR
from edge.pipeline.stage import Flow, Stage
from edge.pipeline.steering import Order, Steering
from edge.pipeline.timing import Stopwatch
from edge.sources.base import ArrayPicture, Frame, Picture, Source
from edge.sources.opening import SourceLike, open_source
from edge.sources.unreadable import OnUnreadable

if TYPE_CHECKING:
    from edge.geo.survey import Glance, Survey

ModelLike = Model | str | Path
LIVE_CPU_LANES = 2
"""A camera wants the least delay, so further cores join in on its frames rather than take more."""


class Pipeline:
    """Enhancers, then a detector. `settings` are the fields of `Settings`.

    `model` may be None for enhancement alone, or an enhancer, which then runs last.
    """

    def __init__(self, model: ModelLike | None = DEFAULT_DETECTOR, **settings: Any) -> None:
        loaded = load_model(model) if isinstance(model, str | Path) else model
        self.settings = settings_for(loaded, **settings)
        self.backend = open_backend(self.settings.backend)
        automatic = self.settings.enhances_automatically
        names = AUTOMATIC_ENHANCERS if automatic else self.settings.enhance
        enhancers = [load_enhancer(str(name)) for name in names]
        self.detector: Detector | None = None
        if loaded is not None:
            precision = self.backend.precision_for(loaded, self.settings.precision)
            if loaded.description.task == "detect":
                free = self.settings.precision == "auto"
                job = Job(loaded, precision, min_score=self.settings.min_score, any_precision=free)
                self.detector = Detector(self.backend, job, self.settings)
            else:
                enhancers.append(loaded)
        self.enhancement = Enhancement(self.backend, enhancers, self.settings.precision)
        self.health: list[Health] = []
        """Of the latest stream: the work on a camera's frames, and a live telemetry link."""
        self._called: Steering | None = None
        self._chains: dict[Flow, Chain | None] = {}
        self._call_survey: Survey | None = None
        self._surveys: WeakSet[Survey] = WeakSet()

    def __call__(self, image: np.ndarray) -> Result:
        """One uint8 BGR, grey or BGRA frame, with the least delay."""
        picture = ArrayPicture(np.array(image))
        steering = self._called
        if steering is None or steering.flow.size_wh != picture.size_wh:
            # Only the first size gets glue, or every odd photograph would cost a build.
            flow = Flow(1, picture.size_wh, self.settings.size)
            steering = self._called = self._steer(flow, chained=steering is None)
        survey = self._call_survey = self._call_survey or self._survey(open_source(()))
        frame = Frame(0, "array", picture)
        result = self._process(steering.order(frame, Stopwatch()), steering)
        return survey.follow(survey.glance(frame, result)) if survey else result

    def stream(
        self,
        source: SourceLike,
        *,
        overlap: bool = True,
        on_unreadable: OnUnreadable = None,
    ) -> Generator[Result, None, None]:
        """A result for each frame, in order.

        Without `overlap`, a frame is read only when its result is asked for, and gets the whole
        device. An unreadable image raises, unless `on_unreadable` takes its error.
        """
        opened = open_source(source)
        survey = self._survey(opened)
        steering = self.prepare(opened, overlap)
        coping = Health("detection" if self.detector else "enhancement")
        self.health = [coping] * opened.live + (survey.health if survey else [])

        def spared(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
            return forgiving(step, coping) if opened.live else step

        @spared
        def work(order: Order) -> "Result | Glance | InputError":
            try:
                result = self._process(order, steering)
                return survey.glance(order.frame, result) if survey else result
            except InputError as error:
                if opened.live:
                    raise
                name = order.frame.source
                return error if name in str(error) else InputError(f"{name}: {error}")

        def results() -> Generator[Result, None, None]:
            frames = (steering.order(*timed) for timed in _timed_frames(opened))
            outcomes = (
                overlapped(frames, work, steering.flow.lanes, opened if opened.live else None)
                if overlap
                else (work(f) for f in frames)
            )
            follow = spared(survey.follow) if survey else None
            with closing(survey) if survey else nullcontext(), closing(outcomes), closing(opened):
                for outcome in filter(None, outcomes):
                    if not isinstance(outcome, InputError):
                        if result := follow(outcome) if follow else outcome:
                            yield result
                    elif on_unreadable:
                        on_unreadable(outcome)
                    else:
                        raise outcome

        return results()

    def prepare(self, source: Source, overlap: bool = True) -> Steering:
        """Load or build all that `source` needs, so that nothing stalls in mid-stream."""
        lanes = min(self.backend.lanes, source.count or self.backend.lanes) if overlap else 1
        if source.live and not self.backend.fixed_shapes:
            lanes = min(lanes, LIVE_CPU_LANES)
        return self._steer(Flow(lanes, source.size_wh, self.settings.size, source.yuv))

    @property
    def stages(self) -> list[Stage]:
        return [*self.enhancement.stages, *([self.detector] if self.detector else [])]

    def describe(self) -> str:
        """What was picked, in one line."""
        models = " > ".join(stage.describe() for stage in self.stages)
        return f"{models} on {self.backend.name} ({self.backend.device})"

    def close(self) -> None:
        for survey in self._surveys:
            survey.close()
        while self._chains:
            if chain := self._chains.popitem()[1]:
                chain.runner.close()
        for stage in self.stages:
            stage.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _survey(self, source: Source) -> "Survey | None":
        if not (self.detector and self.settings.surveys):
            return None
        from edge.geo.survey import Survey

        self._surveys.add(survey := Survey(self.settings, source))
        return survey

    def _steer(self, flow: Flow, chained: bool = True) -> Steering:
        backend, size_wh = self.backend, flow.size_wh if chained else None
        if size_wh and isinstance(backend, ChainingBackend) and flow not in self._chains:
            layout = Layout(self.enhancement.stages, self.detector, self.settings, flow, size_wh)
            self._chains[flow] = Chain.load(backend, layout, flow.lanes)
        # Beside a chain, the stages' own runners would double its memory for a rare odd frame.
        if not self._chains.get(flow):
            self.enhancement.prepare(flow)
            if self.detector:
                for size_px in self.settings.sizes_px:
                    self.detector.runner(replace(flow, size_px=size_px))
        return Steering(self.settings, flow)

    def _by_stages(
        self, picture: Picture, flow: Flow, tasks: frozenset[str] | None, watch: Stopwatch
    ) -> Outcome:
        size_wh = picture.size_wh
        picture, enhanced = self.enhancement(picture, flow, tasks, watch)
        if self.detector:
            return picture, enhanced, *self.detector(picture, size_wh, flow, watch)
        with watch.stage("apply"):  # The picture is the result, so make it on this worker.
            return ArrayPicture(picture.bgr(), picture.colorspace), enhanced, None, False

    def _process(self, order: Order, steering: Steering) -> Result:
        frame, flow, watch, tasks = order.frame, order.flow, order.watch, order.tasks
        start_s = time.perf_counter()
        with watch.stage("decode"):
            picture, size_wh = frame.picture, frame.picture.size_wh
            picture.decode(flow.size_px if self.detector and not self.settings.tile else None)
        if tasks is None and self.settings.enhances_automatically:
            picture = MeasuredPicture(picture, watch)
            tasks = picture.called_for(None, watch)
        chain = self._chains.get(steering.flow)
        outcome = chain(picture, flow, tasks, watch) if chain else None
        picture, enhanced, found, capped = outcome or self._by_stages(picture, flow, tasks, watch)
        steering.done(order, time.perf_counter() - start_s)
        return Result(
            frame.index, frame.source, frame.time_s, size_wh,
            enhanced, found, capped, picture, watch.stages_ms, frame.captured_s, frame.utc_s,
            size_px=flow.size_px if self.detector else None,
        )  # fmt: skip


def _timed_frames(source: Source) -> Iterator[tuple[Frame, Stopwatch]]:
    frames = source.frames()
    while True:
        watch = Stopwatch()
        with watch.stage("decode"):
            frame = next(frames, None)
        if frame is None:
            return
        yield frame, Stopwatch() if source.live else watch  # Waiting for a camera is no work.
