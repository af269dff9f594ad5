"""Inference requests and replies, for both clients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sennit import _tensors
from sennit._errors import InvalidArgumentError
from sennit._protocol import INFER, MAX_MESSAGE_BYTES, MODEL_METADATA, Message

Inputs: TypeAlias = Mapping[str, ArrayLike]
Outputs: TypeAlias = dict[str, _tensors.Array]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Of one `infer` or `stream`. They are not keywords, since any keyword may name an input."""

    outputs: Sequence[str] = ()
    """The outputs to return. Empty for all of them."""
    version: int | None = None
    """None for the newest that serves."""
    priority: int = 0
    """Orders one model's waiting requests: 1 first, then 2, and so on. 0 goes last."""
    timeout: float | None = None
    """Seconds for the whole call, in place of the client's."""

    def __post_init__(self) -> None:
        if isinstance(self.outputs, str):
            raise TypeError(f"outputs is a list of names: write [{self.outputs!r}]")


def merge(inputs: Inputs | None, named: Inputs) -> Inputs:
    if inputs is None:
        return named
    if twice := named.keys() & _checked(inputs).keys():
        raise InvalidArgumentError(f"input {min(twice)!r} is given twice")
    return {**inputs, **named}


def _checked(inputs: Inputs) -> Inputs:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"expected a dict of inputs by name, got {type(inputs).__name__}")
    return inputs


class Encoder:
    """Makes the requests of one call.

    Python values have no type until the model gives them one. So if `needs_types`, send
    `types_request()` and pass the reply to `learn_types` first.
    """

    def __init__(self, model: str, options: Options | None) -> None:
        if not isinstance(options, Options | None):
            raise TypeError(f"expected sennit.Options, got {type(options).__name__}")
        self.options = options or Options()
        self._model = model
        self._version = "" if self.options.version is None else str(self.options.version)
        self._types: dict[str, str] | None = None

    def needs_types(self, inputs: Inputs) -> bool:
        return self._types is None and not all(
            _tensors.has_own_type(value) or _tensors.holds_bytes(value)
            for value in _checked(inputs).values()
        )

    def types_request(self) -> Message:
        return MODEL_METADATA.request(name=self._model, version=self._version)

    def learn_types(self, metadata: Message) -> None:
        self._types = {tensor.name: tensor.datatype for tensor in metadata.inputs}

    def encode(self, inputs: Inputs) -> Message:
        request = INFER.request(model_name=self._model, model_version=self._version)
        if self.options.priority:
            request.parameters["priority"].int64_param = self.options.priority
        for name in self.options.outputs:
            request.outputs.add(name=name)
        size = 0
        for name, value in _checked(inputs).items():
            try:
                array = self._to_array(name, value)
                if size + _tensors.raw_size(array) > MAX_MESSAGE_BYTES:
                    raise InvalidArgumentError("it takes the request past its limit of 2 GiB")
                datatype, raw = _tensors.to_raw(array)
            except ValueError as error:
                raise InvalidArgumentError(f"input {name!r}: {error}") from None
            request.inputs.add(name=name, datatype=datatype, shape=array.shape)
            request.raw_input_contents.append(raw)
            size += len(raw)
        return request

    def _to_array(self, name: str, value: Any) -> _tensors.Array:
        if isinstance(value, np.ma.MaskedArray) and np.any(value.mask):
            raise InvalidArgumentError("it has masked elements; give them values with filled()")
        if _tensors.has_own_type(value):
            return np.asarray(value)
        if _tensors.holds_bytes(value):
            return _tensors.to_strings(value)
        assert self._types is not None
        if name in self._types:
            return _tensors.convert(value, self._types[name])
        text = f"model {self._model!r} has only the inputs {list(self._types)}"
        if name == "options" or any(name == option.name for option in fields(Options)):
            text += "; give options as in infer(model, inputs, sennit.Options(...))"
        raise InvalidArgumentError(text)


def decode(response: Message) -> Outputs:
    return {
        output.name: _tensors.from_raw(output.datatype, tuple(output.shape), raw)
        for output, raw in zip(response.outputs, response.raw_output_contents, strict=True)
    }
