"""Image files, among them kinds that Pillow reads but does not write, and their scaling."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

# The first row and column of each of Adam7's passes, and the steps between them.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def encode(pixels, kind, mode="RGB", **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def across_then_down(picture, width, height):
    """Pillow's `resize`, which would change the order of the passes for a tall image."""
    across = picture.resize((width, picture.height), Image.Resampling.BILINEAR)
    return across.resize((width, height), Image.Resampling.BILINEAR)


def resize_and_crop(picture, side, height, width):
    """torchvision's Resize(side) and CenterCrop((height, width))."""
    size = [int(side * extent / min(picture.size)) for extent in picture.size]
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    scaled = picture.resize(size, Image.Resampling.BILINEAR)
    return scaled.crop((left, top, left + width, top + height))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(samples, colour_type, depth, *, interlaced=False, before=b"", after=b"", excess=b""):
    """`samples` is [H,W,C]. `before` and `after` are chunks, and `excess` follows the last row."""
    rows = b""
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::down, left::across]:
            bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes() if row.size else b""
    header = struct.pack(">II5B", *samples.shape[1::-1], depth, colour_type, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(rows + excess))
    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
    return start + before + pixels + after + chunk(b"IEND", b"")


def exif(orientation, order):
    """A TIFF header and a directory of two entries. `order` is < or >."""
    entries = struct.pack(order + "HHI4sHHIHH", 0x10F, 2, 4, b"abc\0", 0x112, 3, 1, orientation, 0)
    mark = b"II" if order == "<" else b"MM"
    return mark + struct.pack(order + "HIH", 42, 8, 2) + entries + bytes(4)


def with_app1(jpeg, *payloads):
    segments = (b"\xff\xe1" + struct.pack(">H", len(data) + 2) + data for data in payloads)
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def claiming_size(file, height, width):
    """The same file with another size in its header."""
    if file.startswith(b"\x89PNG"):
        return (
            file[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + file[24:29]) + file[33:]
        )
    at = file.index(b"\xff\xc0") + 5
    return file[:at] + struct.pack(">HH", height, width) + file[at + 4 :]
