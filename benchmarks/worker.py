"""One tool in a process of its own. For each line that it reads it makes a pass, and answers."""

import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

Pass = Callable[[], Iterator[float]]
"""Goes through the input once, and yields for each frame a figure that shows the work was done."""


def timed(one_pass: Pass, limit: int | None) -> dict[str, Any]:
    times_s, figures = [time.time()], []
    for figure in itertools.islice(one_pass(), limit):
        times_s.append(time.time())
        figures.append(float(figure))
    # Unlike ru_maxrss, this is not inherited from the parent process.
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {
        "frames_per_s": len(figures) / (time.time() - times_s[0]),
        "delays_ms": [1000 * (end - start) for start, end in itertools.pairwise(times_s)],
        "figures": figures,
        "first_result_at_s": times_s[1],
        "peak_memory_mb": int(peak_kib) * 1024 / 1e6,
    }


def main(module: str, function: str, arguments: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Tools print what they like.
    one_pass = getattr(import_module(module), function)(**json.loads(arguments))
    for line in sys.stdin:
        print(json.dumps(timed(one_pass, json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
