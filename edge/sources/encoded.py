"""The one way in for still images."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from edge.errors import InputError
from edge.pipeline.geometry import Size, resize, resize_steps, size_of
from edge.sources.base import ArrayPicture

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
REDUCTIONS = (8, 4, 2)
"""A JPEG decodes at these fractions of its sides, in about a third of the time."""
MIN_REDUCED_PIXELS = 4_000_000
"""Below this little time is saved, so the detector gets the very pixels that training would."""
TRANSPOSED = (5, 6, 7, 8)
FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
"""By EXIF orientation, the code for `cv2.flip`, which follows any transposition."""
END_OF_JPEG = b"\xff\xd9"
STRIP_PIXELS = 1 << 17


@dataclass(frozen=True, eq=False)
class Decoded:
    image: np.ndarray
    extent_wh: tuple[float, float]
    """How much of it the picture fills. The last row and column may stand for fewer pixels."""
    orientation: int = 1

    def bgr(self, size_wh: Size) -> np.ndarray:
        image = self.image
        width, height = _turned(size_wh, self.orientation)
        if self.extent_wh != size_of(image):
            across, down = next(resize_steps(size_of(image), (width, height)), (width, height))
            fx, fy = across / self.extent_wh[0], down / self.extent_wh[1]
            image = np.ascontiguousarray(cv2.resize(image, None, fx=fx, fy=fy)[:down, :across])
        return _upright(resize(image, (width, height)), self.orientation)


class EncodedImage:
    """A file's bytes, so that its pixels outlive the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path and its rights.") from error
        self._whole: np.ndarray | None = None
        with self._open() as image:
            self._reducible = image.format in ("JPEG", "MPO")
            if not self._reducible:  # Their tags may follow the pixels.
                self._whole, self._content = self._to_upright_bgr(image), b""
            elif _is_unfinished(self._content, image):
                raise EOFError("it ends in zeros")
            self.size_wh: Size = _turned(image.size, _orientation(image))
            """When upright."""

    def reduction_for(self, size_wh: Size) -> int:
        """The greatest that leaves enough pixels for this size."""
        most = min(self.size_wh[0] / size_wh[0], self.size_wh[1] / size_wh[1])
        worthwhile = self._reducible and self.size_wh[0] * self.size_wh[1] >= MIN_REDUCED_PIXELS
        return next((each for each in REDUCTIONS if each <= most), 1) if worthwhile else 1

    def decode(self, reduction: int = 1) -> Decoded:
        if self._whole is not None:
            return Decoded(self._whole, self.size_wh)
        with self._open() as image:
            image.decodermaxblock = len(self._content)  # One call, without the interpreter's lock.
            least_wh = image.width // reduction, image.height // reduction
            if reduction > 1 and (drafted := image.draft(None, least_wh)):
                return Decoded(self._to_bgr(image), drafted[1][2:], _orientation(image))
            return Decoded(self._to_upright_bgr(image), self.size_wh)

    def _to_upright_bgr(self, image: Image.Image) -> np.ndarray:
        # In this order: loading turns a TIFF upright, and drops its tag.
        return _upright(self._to_bgr(image), _orientation(image))

    def _to_bgr(self, image: Image.Image) -> np.ndarray:
        if image.mode in ("I", "F"):
            raise InputError(
                f"{self._path} holds signed, 32-bit or floating-point values. "
                "Save it with 8 or 16 bits, unsigned."
            )
        if image.mode.startswith("I;16"):
            return ArrayPicture(np.asarray(image).astype(np.uint16)).bgr()
        image.load()
        image.info.pop("transparency", None)
        width, height = image.size
        bgr, rows = np.empty((height, width, 3), np.uint8), max(1, STRIP_PIXELS // width)
        # Strips stay in the cache, and spare two more copies of the whole picture.
        for top in range(0, height, rows):
            strip = image.crop((0, top, width, min(top + rows, height)))
            packed = (strip if strip.mode == "RGB" else strip.convert("RGB")).tobytes("raw", "BGR")
            bgr[top : top + rows] = np.frombuffer(packed, np.uint8).reshape(-1, width, 3)
        return bgr

    @contextmanager
    def _open(self) -> Iterator[ImageFile]:
        try:
            with Image.open(io.BytesIO(self._content), formats=FORMATS) as image:
                yield image
        except Image.DecompressionBombError as error:
            limit_mp = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
            raise InputError(
                f"{self._path} has more than the limit of {limit_mp} megapixels. Cut it into parts."
            ) from error
        except UnidentifiedImageError as error:
            raise InputError(
                f"{self._path} is damaged or not an image. Give a JPEG, PNG, WebP, TIFF or BMP."
            ) from error
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Pillow's readers raise every kind for a broken file.
            raise InputError(
                f"{self._path} is damaged or cut short ({error}). Copy it again."
            ) from error


def _is_unfinished(content: bytes, jpeg: ImageFile) -> bool:
    """A card that loses power leaves zeros, which a decoder takes for pixels."""
    assert jpeg.fp
    return content.endswith(bytes(64)) and content.rfind(END_OF_JPEG) < jpeg.fp.tell()


def _orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Broken tags cost no picture.
        return 1


def _turned(size_wh: Size, orientation: int) -> Size:
    return (size_wh[1], size_wh[0]) if orientation in TRANSPOSED else size_wh


def _upright(image: np.ndarray, orientation: int) -> np.ndarray:
    image = cv2.transpose(image) if orientation in TRANSPOSED else image
    return cv2.flip(image, FLIPS[orientation]) if orientation in FLIPS else image
