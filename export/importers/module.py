"""Any `nn.Module`, and `torch.export` programs. They take what their layout takes."""

from copy import deepcopy

import torch
from torch import nn
from torch.export import ExportedProgram

from edge.errors import ModelError
from edge.model.hints import Hints
from export.bare import from_bare_graph
from export.network import Outputs, as_original, network_attempts
from export.request import Attempts, Request
from export.trace import captured
from export.unpickle import network_in, pickled_classes, unpickle


def recognises(request: Request) -> bool:
    return (
        isinstance(request.checkpoint, nn.Module | ExportedProgram)
        or request.is_file(".pt2")
        or any(name.startswith("torch.nn.modules.") for name in pickled_classes(request))
    )


def attempts(request: Request) -> Attempts:
    network = request.checkpoint
    if request.is_file(".pt2"):
        if not request.trust:
            raise ModelError(
                f"Opening {request.name} can run code from it. If you trust whoever made the "
                "file, pass --trust."
            )
        network = torch.export.load(request.checkpoint)
    elif request.path:
        network = network_in(unpickle(request), request.name)
    if isinstance(network, ExportedProgram):
        graph = captured(network, (), request.name)
        original = as_original(Outputs(network.module()), graph)
        return [lambda: from_bare_graph(graph, request.told, request.name, original)]
    # A copy, so that the caller's stays on its device and in its mode.
    outputs = Outputs(deepcopy(network).float().cpu())
    return network_attempts(request, Hints(network=type(network).__name__), outputs, outputs, None)
