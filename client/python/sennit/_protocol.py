"""The messages and methods of proto/, in a descriptor pool of their own.

tritonclient puts its own `inference` package in the default pool, where two would clash. A test
compares protocol.binpb with proto/, and gives the command that writes it again.
"""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# The classes are made at run time, so type checkers cannot know their fields.
Message: TypeAlias = Any

MAX_MESSAGE_BYTES = 2**31 - 1


def _load_pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    serialised = files("sennit").joinpath("protocol.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(serialised).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _load_pool()


@dataclass(frozen=True)
class Method:
    path: str
    # The name of the channel's function that opens it.
    kind: str
    request: Any
    response: Any


def _method(service: str, name: str, kind: str = "unary_unary") -> Method:
    method = _POOL.FindServiceByName(service).methods_by_name[name]
    return Method(
        f"/{service}/{name}",
        kind,
        message_factory.GetMessageClass(method.input_type),
        message_factory.GetMessageClass(method.output_type),
    )


_INFERENCE = "inference.GRPCInferenceService"
_MANAGEMENT = "sennit.v1.Management"

SERVER_LIVE = _method(_INFERENCE, "ServerLive")
SERVER_READY = _method(_INFERENCE, "ServerReady")
MODEL_READY = _method(_INFERENCE, "ModelReady")
MODEL_METADATA = _method(_INFERENCE, "ModelMetadata")
INFER = _method(_INFERENCE, "ModelInfer")
STREAM_INFER = _method(_INFERENCE, "ModelStreamInfer", "stream_stream")
DEPLOY = _method(_MANAGEMENT, "Deploy", "stream_unary")
LIST_MODELS = _method(_MANAGEMENT, "ListModels")
DESCRIBE_MODEL = _method(_MANAGEMENT, "DescribeModel")
EXPLAIN = _method(_MANAGEMENT, "Explain")
LIST_WORKERS = _method(_MANAGEMENT, "ListWorkers")

OnnxModel: Any = message_factory.GetMessageClass(
    _POOL.FindMessageTypeByName("sennit.onnx.ModelProto")
)
