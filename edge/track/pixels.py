"""The few pixels that tracking needs, taken without converting a whole frame's colours."""

from functools import partial

import av
import cv2
import numpy as np

from edge.pipeline.geometry import Size, scaled_to
from edge.sources.base import LazyPicture, Picture
from edge.sources.yuv import PLANAR, yuv_planes

GREY_SIDE_PX = 320
CROP_SIDES = 2.0
"""A crop's side over the object's, so that it shows some surroundings."""
MIN_CROP_PX, MAX_CROP_PX = 48, 384


def small_grey(picture: Picture) -> np.ndarray:
    width, height = scaled_to(picture.size_wh, GREY_SIDE_PX)
    frame = picture.as_decoded()
    if frame is None or frame.format.name not in PLANAR:
        return cv2.cvtColor(picture.bgr((width, height)), cv2.COLOR_BGR2GRAY)
    # Four samples for each pixel, from rows well apart, read little and hardly alias.
    step = max(frame.height // (2 * height), 1)
    return cv2.resize(yuv_planes(frame)[0][step // 2 :: step], (width, height))


def cut_crops(picture: Picture, xyxy: np.ndarray) -> list[Picture]:
    """A square around each box. None of them keeps the frame alive."""
    size_wh = picture.size_wh
    windows = [_window(box, size_wh) for box in xyxy.tolist()]
    frame = picture.as_decoded()
    if frame is None or frame.format.name not in PLANAR:
        image = picture.bgr()
        return [LazyPicture(_cut(image, window).view) for window in windows]
    planes, colours = yuv_planes(frame), (frame.colorspace, frame.color_range)
    return [
        LazyPicture(partial(_to_bgr, [_cut(planes[i], window, i > 0) for i in range(3)], *colours))
        for window in windows
    ]


def _window(xyxy: list[float], size_wh: Size) -> list[int]:
    """Its edges are even, as the colour planes need."""
    side = max(CROP_SIDES * (xyxy[2] - xyxy[0]), CROP_SIDES * (xyxy[3] - xyxy[1]), MIN_CROP_PX)
    window = [0] * 4
    for axis, limit in enumerate(size_wh):
        length = int(min(side, limit)) & ~1
        start = int(min(max((xyxy[axis] + xyxy[axis + 2] - length) / 2, 0), limit - length)) & ~1
        window[axis::2] = start, start + length
    return window


def _cut(image: np.ndarray, window: list[int], halved: bool = False) -> np.ndarray:
    left, top, right, bottom = window
    part = image[top >> halved : bottom >> halved, left >> halved : right >> halved]
    if max(right - left, bottom - top) <= MAX_CROP_PX:
        return part.copy()
    width, height = (side + side % 2 for side in scaled_to(part.shape[1::-1], MAX_CROP_PX))
    return cv2.resize(part, (width >> halved, height >> halved), interpolation=cv2.INTER_AREA)


def _to_bgr(planes: list[np.ndarray], colorspace: int, color_range: int) -> np.ndarray:
    packed = np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1])
    frame = av.VideoFrame.from_ndarray(packed, "yuv420p")
    frame.colorspace, frame.color_range = colorspace, color_range
    return frame.to_ndarray(format="bgr24")
