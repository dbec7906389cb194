"""One JSON line a frame."""

import json
import sys

from edge.pipeline.result import Result
from edge.sinks.base import Sink
from edge.sinks.growing import GrowingFile


class JsonLinesFile(GrowingFile, Sink):
    def write(self, result: Result) -> None:
        with self.appending() as file:
            file.write(f"{json.dumps(result.record())}\n".encode())


class StandardOutput(Sink):
    target = "standard output"

    def write(self, result: Result) -> None:
        print(json.dumps(result.record()), file=sys.stdout, flush=True)
