"""Ultralytics' checkpoints (YOLOv5u to YOLO26, and RT-DETR), through the user's own copy of it."""

from copy import deepcopy

from edge.model.hints import Hints, check_task, in_order
from export.network import Outputs, framework, network_attempts
from export.request import Attempts, Request
from export.unpickle import network_in, pickled_classes, unpickle

LAYERS = r"ultralytics\.nn\.(modules(\.\w+)?\.\w+|tasks\.\w+Model)"


def recognises(request: Request) -> bool:
    return any(name.startswith("ultralytics.") for name in pickled_classes(request))


def attempts(request: Request) -> Attempts:
    framework("ultralytics", request)
    checkpoint = unpickle(request, LAYERS)
    notes = checkpoint if isinstance(checkpoint, dict) else {}
    original = network_in(checkpoint, request.name)
    trained_at = notes.get("train_args", {}).get("imgsz", 640)
    size_px = max(trained_at) if isinstance(trained_at, list | tuple) else trained_at
    head = original.model[-1]
    kind = type(head).__name__
    has_queries = kind == "RTDETRDecoder"
    check_task("detect" if has_queries or kind.endswith("Detect") else kind.lower(), request.name)
    if not has_queries and head.cv2 is not None:
        # Of a model's two heads, the one that needs suppression finds more, and has no cap.
        head.end2end = False

    traced = deepcopy(original).fuse(verbose=False)
    vars(traced.model[-1]).update(export=True, format="onnx", dynamic=not has_queries)
    for layer in traced.modules():
        if hasattr(layer, "forward_split"):  # One Split, in place of arithmetic on shapes.
            layer.forward = layer.forward_split
    hints = Hints(
        layout=None if has_queries else "end-to-end" if head.end2end else "yolov8",
        class_names=in_order(original.names),
        network="rt-detr" if has_queries else "yolo",
        stride=max(32, int(max(original.stride))),
        size_px=size_px,
        input_wh=(size_px, size_px) if has_queries else None,
        licence=notes.get("license"),
    )
    return network_attempts(request, hints, Outputs(traced), Outputs(original), (size_px, size_px))
