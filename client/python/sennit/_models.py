"""What a server says of its models."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sennit._protocol import Message
from sennit._tensors import dtype_of


@dataclass(frozen=True, kw_only=True)
class ModelStatus:
    name: str
    version: int
    """If none serves or has failed, the newest. 0 if there is none."""
    state: str
    """One of "ready", "loading" and "unavailable"."""
    reason: str
    """Why the model does not serve, or why its last reload failed."""


@dataclass(frozen=True, kw_only=True)
class TensorSpec:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """Has None for an axis of any size, and is None for any number of axes."""


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    version: int
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    labels: list[str] = field(repr=False)
    """Class names, by index."""


def to_statuses(response: Message) -> list[ModelStatus]:
    return [
        ModelStatus(name=model.name, version=model.version, state=model.state, reason=model.reason)
        for model in response.models
    ]


def to_description(response: Message) -> ModelDescription:
    return ModelDescription(
        version=response.version,
        inputs=[_to_spec(tensor) for tensor in response.inputs],
        outputs=[_to_spec(tensor) for tensor in response.outputs],
        labels=[label.decode(errors="replace") for label in response.labels],
    )


def _to_spec(tensor: Message) -> TensorSpec:
    shape = tuple(None if extent < 0 else extent for extent in tensor.shape)
    return TensorSpec(
        name=tensor.name,
        dtype=dtype_of(tensor.datatype),
        shape=None if tensor.unknown_rank else shape,
    )
