"""The client of a Sennit server.

with sennit.Client("127.0.0.1:8001") as client:
    client.deploy("model.onnx", name="m")
    outputs = client.infer("m", x=array)
"""

from sennit import builder
from sennit._async_client import AsyncClient
from sennit._client import Client
from sennit._connection import Tls
from sennit._errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    SennitError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
)
from sennit._inference import Options
from sennit._models import ModelDescription, ModelStatus, TensorSpec
from sennit._placement import Explanation, HostReason, Partition, WorkerStatus
from sennit._retry import RetryPolicy

__all__ = [
    "AsyncClient",
    "Client",
    "DeadlineExceededError",
    "Explanation",
    "FailedPreconditionError",
    "HostReason",
    "InvalidArgumentError",
    "ModelDescription",
    "ModelStatus",
    "NotFoundError",
    "Options",
    "Partition",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "RetryPolicy",
    "SennitError",
    "TensorSpec",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "WorkerStatus",
    "builder",
]
