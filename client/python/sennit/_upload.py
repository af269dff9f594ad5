"""A model's files as the messages of a Deploy call."""

import io
import os
import posixpath
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from google.protobuf.message import DecodeError

from sennit._errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    NotFoundError,
    SennitError,
    UnavailableError,
)
from sennit._protocol import DEPLOY, MAX_MESSAGE_BYTES, Message, OnnxModel
from sennit.builder import Network

Model: TypeAlias = str | os.PathLike[str] | bytes | Network
Labels: TypeAlias = Sequence[str] | str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], object]

_CHUNK_BYTES = 1 << 20


class Upload:
    def __init__(self, model: Model, name: str, labels: Labels) -> None:
        self._files = _model_files(model)
        if text := _labels_text(labels):
            self._files.append(("labels.txt", text))
        self._start = DEPLOY.request(manifest={"name": name})
        for path, content in self._files:
            size = len(content) if isinstance(content, bytes) else content.stat().st_size
            self._start.manifest.files.add(path=path, size=size)
        self.total_bytes: int = sum(file.size for file in self._start.manifest.files)

    def messages(self) -> Generator[tuple[Message, int], None, None]:
        """Each comes with the number of bytes that have been sent once it has."""
        sent = 0
        yield self._start, sent
        for _, content in self._files:
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    sent += len(chunk)
                    yield DEPLOY.request(data=chunk), sent


def with_doubt(error: SennitError) -> SennitError:
    """Warns where a Deploy call's reply may be all that was lost."""
    if isinstance(error, UnavailableError | DeadlineExceededError):
        return type(error)(f"{error}; the model may have been stored, so check list_models()")
    return error


def _labels_text(labels: Labels) -> bytes:
    if isinstance(labels, str | os.PathLike):
        return Path(labels).read_bytes()
    lines = []
    for index, label in enumerate(labels):
        if not isinstance(label, str) or "\n" in label or "\r" in label:
            raise InvalidArgumentError(f"label {index} must be one line of text, got {label!r}")
        lines.append(f"{label}\n")
    return "".join(lines).encode()


def _model_files(model: Model) -> list[tuple[str, bytes | Path]]:
    if isinstance(model, Network):
        return [("model.onnx", model.to_onnx())]
    if isinstance(model, bytes):
        return [("model.onnx", model)]
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"expected a path, bytes or a Network, got {type(model).__name__}")
    path = Path(model)
    if path.stat().st_size > MAX_MESSAGE_BYTES:
        raise InvalidArgumentError(f"{path} is larger than the 2 GiB that an ONNX file can hold")
    onnx = path.read_bytes()
    external = [(location, _find(location, path)) for location in _external_locations(onnx)]
    return [("model.onnx", onnx), *external]


def _external_locations(onnx: bytes) -> list[str]:
    try:
        model = OnnxModel.FromString(onnx)
    except DecodeError:
        return []  # The server says best what is wrong with the file.
    return sorted(
        {
            posixpath.normpath(os.fsdecode(entry.value))
            for tensor in _tensors_in(model)
            if tensor.data_location == tensor.EXTERNAL
            for entry in tensor.external_data
            if entry.key == "location"
        }
    )


def _tensors_in(message: Message) -> Iterator[Message]:
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors_in(child)


def _find(location: str, model: Path) -> Path:
    """Keeps a model from naming any other file of this machine and so having it uploaded.

    The rules are the server's. In the Hugging Face cache, a model and its data are links into one
    other folder.
    """
    outside = InvalidArgumentError(f"external data {location!r} is outside the model's folder")
    if Path(location).anchor or ".." in Path(location).parts:
        raise outside
    path = model.parent / location
    if not path.is_file():
        raise NotFoundError(f"external data {location!r} is not in the folder of {model}")
    folder, target = model.parent.resolve(), path.resolve()
    is_beside_target = target.parent == model.resolve().parent
    if target.is_relative_to(folder) or (
        is_beside_target and path.parent.resolve().is_relative_to(folder)
    ):
        return target
    raise outside
