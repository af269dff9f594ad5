"""Arrays and Python values to and from the protocol's raw tensors."""

import numbers
import reprlib
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from sennit._errors import InvalidArgumentError, UnimplementedError

Array: TypeAlias = NDArray[Any]

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
}
_DATATYPES = {dtype: datatype for datatype, dtype in _DTYPES.items()}


def dtype_of(datatype: str) -> np.dtype[Any]:
    if datatype == "BYTES":
        return np.dtype(object)
    if datatype not in _DTYPES:
        raise UnimplementedError(f"this client does not know the type {datatype!r}")
    return _DTYPES[datatype]


def has_own_type(value: object) -> bool:
    """True of NumPy's arrays and scalars, and of other libraries' tensors."""
    return hasattr(value, "__array__")


def holds_bytes(value: object) -> bool:
    """True of bytes, and of nested lists or tuples that start with them."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, bytes | bytearray)


def to_strings(value: Any) -> Array:
    """An array of objects. One string is a batch of one."""
    if not isinstance(value, list | tuple):
        value = [value]
    return np.array(_frozen(value), dtype=object)


def _frozen(value: Any) -> Any:
    """NumPy would take a bytearray for a row of numbers."""
    if isinstance(value, list | tuple):
        return [_frozen(each) for each in value]
    return bytes(value) if isinstance(value, bytearray | memoryview) else value


def convert(value: Any, datatype: str) -> Array:
    """Gives Python values a type. Only a float type may change them, and only by rounding."""
    if datatype == "BYTES":
        return to_strings(value)
    try:
        given = np.asarray(value)
    except ValueError:
        raise InvalidArgumentError("its lists differ in length or in depth") from None
    is_float = datatype.startswith(("FP", "BF"))
    if given.dtype.kind not in ("biuf" if is_float else "biu"):
        # NumPy's common type may have lost digits, or have made text of numbers.
        given = np.array(value, dtype=object)
        _require(given, [_is_number(each) for each in given.flat], datatype)
    return _to_floats(given, datatype) if is_float else _to_integers(given, datatype)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_ | ml_dtypes.bfloat16)


def _to_floats(given: Array, datatype: str) -> Array:
    try:
        wide = given.astype(np.float64)
    except OverflowError:
        raise InvalidArgumentError(f"it has an integer that {datatype} cannot hold") from None
    with np.errstate(all="ignore"):
        rounded = wide.astype(dtype_of(datatype))
    _require(given, np.isfinite(rounded) == np.isfinite(wide), datatype)
    return rounded


def _to_integers(given: Array, datatype: str) -> Array:
    dtype = dtype_of(datatype)
    low, high = (0, 1) if datatype == "BOOL" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if given.dtype == object or (
        given.size and (given.min().item() < low or given.max().item() > high)
    ):
        values = [each.item() if isinstance(each, np.generic) else each for each in given.flat]
        _require(given, [low <= each <= high and each == int(each) for each in values], datatype)
    return given.astype(dtype)


def _require(given: Array, fits: Any, datatype: str) -> None:
    if not np.all(fits):
        first = int(np.argmin(fits))
        place = [int(index) for index in np.unravel_index(first, given.shape)]
        value = reprlib.repr(given.item(first))
        raise InvalidArgumentError(
            f"{datatype} cannot hold {value}" + (f", at {place}" if place else "")
        )


def to_raw(array: Array) -> tuple[str, bytes]:
    """The array's type, and its elements in little-endian, row-major form."""
    if array.dtype.kind in "OS":
        return "BYTES", _join_strings(array)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if native not in _DATATYPES:
        raise InvalidArgumentError(f"no model takes an array of {array.dtype}")
    return _DATATYPES[native], array.astype(_little_endian(native), copy=False).tobytes()


def _join_strings(array: Array) -> bytes:
    parts = []
    for each in array.flat:
        if not isinstance(each, bytes):
            raise InvalidArgumentError(
                f"expected bytes, such as a file's content, not {reprlib.repr(each)}"
            )
        parts += [len(each).to_bytes(4, "little"), each]
    return b"".join(parts)


def raw_size(array: Array) -> int:
    if array.dtype.kind not in "OS":
        return array.nbytes
    return sum(4 + len(each) for each in array.flat if isinstance(each, bytes))


def _little_endian(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if np.little_endian else dtype.newbyteorder("<")


def from_raw(datatype: str, shape: tuple[int, ...], raw: bytes) -> Array:
    """A writable array that owns its elements."""
    if datatype == "BYTES":
        raise UnimplementedError("this client does not read outputs of the type 'BYTES'")
    dtype = dtype_of(datatype)
    return np.frombuffer(raw, _little_endian(dtype)).reshape(shape).astype(dtype)
