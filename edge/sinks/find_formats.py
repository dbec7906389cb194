"""Finds as GeoJSON, KML and CSV."""

import csv
import html
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

Record = dict[str, Any]
COLUMNS = (
    "id", "label", "lat", "lon", "radius_m", "ground", "unlocated", "moving", "score",
    "sightings", "utc", "source", "frame", "time_s", "crop", "upscaled_crop",
)  # fmt: skip


class Format(NamedTuple):
    """Each find is rendered apart, so that saving thousands costs only the few that changed."""

    head: bytes
    entry: Callable[[Record], bytes]
    between: bytes = b""
    tail: bytes = b""

    def pieces(self, entries: Iterable[bytes]) -> Iterator[bytes]:
        yield self.head
        for index, entry in enumerate(entries):
            yield self.between + entry if index else entry
        yield self.tail


def _feature(record: Record) -> bytes:
    point = "lat" in record and {"type": "Point", "coordinates": [record["lon"], record["lat"]]}
    feature = {"type": "Feature", "id": record["id"], "geometry": point or None}
    return json.dumps(feature | {"properties": record}).encode()


def _placemark(record: Record) -> bytes:
    mark = ElementTree.Element("Placemark")
    _child(mark, "name", f"{record['label']} {record['id']}")
    # Viewers show a description as HTML, so it is escaped once more than the rest.
    facts = [html.escape(f"{name}: {value}") for name, value in record.items()]
    picture = [f'<img src="{quote(record["crop"])}">'] if "crop" in record else []
    _child(mark, "description", "<br>".join(picture + facts))
    if "utc" in record:
        _child(_child(mark, "TimeStamp"), "when", record["utc"])
    if "lat" in record:
        _child(_child(mark, "Point"), "coordinates", f"{record['lon']:.7f},{record['lat']:.7f}")
    return ElementTree.tostring(mark, "utf-8")


def _row(record: Record) -> bytes:
    text = io.StringIO()
    csv.DictWriter(text, COLUMNS).writerow({name: _inert(x) for name, x in record.items()})
    return text.getvalue().encode(errors="replace")


def _child(parent: ElementTree.Element, tag: str, text: str = "") -> ElementTree.Element:
    child = ElementTree.SubElement(parent, tag)
    child.text = "".join(filter(str.isprintable, text))  # XML has no way to write the others.
    return child


def _inert(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


FORMATS = {
    ".geojson": Format(
        b'{"type": "FeatureCollection", "features": [\n', _feature, b",\n", b"\n]}\n"
    ),
    ".kml": Format(
        b'<?xml version="1.0" encoding="utf-8"?>\n'
        b'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n',
        _placemark,
        b"\n",
        b"\n</Document></kml>\n",
    ),
    # Without the mark, Excel garbles accents.
    ".csv": Format(f"{','.join(COLUMNS)}\r\n".encode("utf-8-sig"), _row),
}
