"""Where a layer's parameters come from."""

import math
import os
from dataclasses import dataclass
from typing import TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from sennit._errors import InvalidArgumentError
from sennit._protocol import MAX_MESSAGE_BYTES
from sennit._tensors import Array, convert, has_own_type
from sennit.builder._graph import Shape, Value
from sennit.builder._stream import Stream, checked, errors_of


@dataclass(frozen=True)
class Npy:
    """A .npy file of floats, read when the network is built."""

    path: str | os.PathLike[str]


@dataclass(frozen=True)
class Random:
    """Uniform values in a range that suits the parameter. A seed gives the same ones as in C++."""

    seed: int


Weights: TypeAlias = Npy | Random | ArrayLike


def spread_of_weights(fan_in: int) -> float:
    """He's range, which keeps the size of activations steady through a deep ReLU network."""
    return float(np.sqrt(np.float32(6) / np.float32(fan_in)))


def add_parameter(
    stream: Stream,
    role: str,
    weights: Weights,
    shape: Shape,
    centre: float = 0,
    spread: float = 0.1,
) -> Value:
    """Random values lie in `centre` plus or minus `spread`."""
    with errors_of(role):
        if 4 * math.prod(shape) > MAX_MESSAGE_BYTES:
            raise InvalidArgumentError(f"shape {shape} passes the 2 GiB that ONNX can hold")
        if isinstance(weights, Random):
            seed = checked("a seed", weights.seed, 0, 2**64 - 1)
            # Exact in doubles, so that it is rounded once, as by the fma in C++.
            values = _uniform(seed, math.prod(shape)) * float(np.float32(spread)) + centre
            array = _floats(values.reshape(shape), shape)
        elif isinstance(weights, Npy):
            with errors_of(os.fspath(weights.path)):
                array = _floats(np.load(weights.path), shape)
        else:
            given = np.asarray(weights) if has_own_type(weights) else convert(weights, "FP32")
            array = _floats(given, shape)
    return stream.constant(role, array)


def _uniform(seed: int, count: int) -> Array:
    """Multiples of 2^-23 in [-1, 1), from Steele, Lea and Flood's SplitMix64."""
    bits = np.arange(1, count + 1, dtype=np.uint64)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return (bits >> np.uint64(40)) * 2.0**-23 - 1


def _floats(array: Array, shape: Shape) -> Array:
    if not isinstance(array, np.ndarray):
        raise InvalidArgumentError("expected one array, got an archive")
    if array.dtype.kind != "f" and array.dtype != ml_dtypes.bfloat16:
        raise InvalidArgumentError(f"expected floats, got {array.dtype}")
    if array.shape != shape:
        raise InvalidArgumentError(f"expected shape {shape}, got {array.shape}")
    return array.astype(np.float32, copy=False)
