"""The pose of a photograph, from its EXIF and DJI's XMP."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from edge.geo.earth import is_fix
from edge.geo.lens import STATED_ERROR, Lens, calibrated
from edge.geo.pose import Pose
from edge.sources.encoded import FORMATS

XMP_FIELD = re.compile(r"drone-dji:(\w+)(?:\s*=\s*[\"']|>)([^\"'<]+)")
"""As an attribute, or as the element that photo editors turn it into."""
Tag, Gps = ExifTags.Base, ExifTags.GPS


def read_still(path: Path, utc_offset_h: float | None) -> tuple[Pose | None, float | None]:
    """Its pose and UTC. Metadata that is absent or damaged gives None, never an error."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            exif, xmp, size_wh = image.getexif(), image.info.get("xmp", b""), image.size
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        dji = dict(XMP_FIELD.findall(xmp.decode(errors="replace")))
        return _pose(dji, tags, gps, size_wh), _utc_s(tags, gps, utc_offset_h)
    except Exception:  # Pillow raises every kind for broken tags, and gives values of any type.
        return None, None


def _pose(
    dji: dict[str, str], tags: dict[int, Any], gps: dict[int, Any], size_wh: tuple[int, int]
) -> Pose | None:
    place = _numbers(dji, "GpsLatitude", "GpsLongitude")
    place = place or _numbers(dji, "GpsLatitude", "GpsLongtitude")
    if not place and Gps.GPSLatitude in gps and Gps.GPSLongitude in gps:
        place = (
            _sexagesimal(gps[Gps.GPSLatitude]) * (-1 if gps.get(Gps.GPSLatitudeRef) == "S" else 1),
            _sexagesimal(gps[Gps.GPSLongitude])
            * (-1 if gps.get(Gps.GPSLongitudeRef) == "W" else 1),
        )
    if not place or not is_fix(*place):
        return None
    aircraft, gimbal = (
        _numbers(dji, f"{part}YawDegree", f"{part}PitchDegree", f"{part}RollDegree")
        for part in ("Flight", "Gimbal")
    )
    height_m = _numbers(dji, "RelativeAltitude")
    # Angles and lens describe the picture as it was stored, not as it is turned for showing.
    unturned = tags.get(Tag.Orientation, 1) == 1
    # AbsoluteAltitude is left out: by model and mode it is barometric, or above the ellipsoid.
    return Pose(
        place[0],
        place[1],
        height_m[0] if height_m else None,
        aircraft_deg=aircraft,
        gimbal_deg=gimbal if unturned else None,
        lens=_lens(dji, tags, size_wh) if unturned else None,
    )


def _lens(dji: dict[str, str], tags: dict[int, Any], size_wh: tuple[int, int]) -> Lens | None:
    if float(tags.get(Tag.DigitalZoomRatio, 1)) > 1:
        return None
    # The nominal centre gives the size that was calibrated, even if the file was since reduced.
    centre = _numbers(dji, "CalibratedOpticalCenterX", "CalibratedOpticalCenterY")
    dewarp = dji.get("DewarpData", "").rpartition(";")[2].split(",")
    if centre and all(centre):
        full_wh = 2 * centre[0], 2 * centre[1]
        if len(dewarp) == 9 and dji.get("DewarpFlag") != "1":  # 1: already straightened.
            across, down, right, below, *distortion = map(float, dewarp)
            return calibrated((across, down), (right, below), distortion, full_wh)
        if (focal_px := _numbers(dji, "CalibratedFocalLength")) and focal_px[0]:
            return Lens((focal_px[0] / full_wh[0],) * 2, STATED_ERROR)
    focal_mm = tags.get(Tag.FocalLengthIn35mmFilm)
    # A wide picture is cut from a sensor that is no wider than 3:2.
    return Lens.from_35mm(focal_mm, min(size_wh[0] / size_wh[1], 1.5)) if focal_mm else None


def _utc_s(tags: dict[int, Any], gps: dict[int, Any], offset_h: float | None) -> float | None:
    zone, later_s = tags.get(Tag.OffsetTimeOriginal), 0.0
    text = tags.get(Tag.DateTimeOriginal)
    if Gps.GPSDateStamp in gps and Gps.GPSTimeStamp in gps:
        text, zone = f"{gps[Gps.GPSDateStamp]} 00:00:00", "Z"
        later_s = 3600 * _sexagesimal(gps[Gps.GPSTimeStamp])
    elif offset_h is not None:
        zone, later_s = "Z", -3600 * offset_h
    try:
        return datetime.strptime(f"{text}{zone}", "%Y:%m:%d %H:%M:%S%z").timestamp() + later_s
    except ValueError:
        return None


def _numbers(dji: dict[str, str], *names: str) -> tuple[float, ...] | None:
    values = tuple(float(dji.get(name, "nan")) for name in names)
    return values if all(map(math.isfinite, values)) else None


def _sexagesimal(parts: tuple[float, ...]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
