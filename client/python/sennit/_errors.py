"""An exception for each gRPC code that a caller may want to tell apart."""

import grpc


class SennitError(Exception):
    """The base of the others. Raised itself for any other failure, such as a worker's crash."""


class InvalidArgumentError(SennitError, ValueError):
    """An input, an option, a model or a network is wrong."""


class NotFoundError(SennitError):
    """No such model or version serves, or a model's external data is missing."""


class UnavailableError(SennitError):
    """The server cannot be reached, is stopping, or is still loading the model."""


class DeadlineExceededError(SennitError, TimeoutError):
    """The call's timeout passed."""


class ResourceExhaustedError(SennitError):
    """The model's queue is full, or the call passed one of the server's limits."""


class UnauthenticatedError(SennitError):
    """The token is missing or unknown."""


class PermissionDeniedError(SennitError):
    """The caller lacks the right to make this call."""


class FailedPreconditionError(SennitError):
    """The server is not set up for this call, as when its repository is read-only."""


class UnimplementedError(SennitError):
    """The server lacks the feature, such as one of a model's operators."""


_BY_CODE = {
    code.value[0]: error
    for code, error in [
        (grpc.StatusCode.INVALID_ARGUMENT, InvalidArgumentError),
        (grpc.StatusCode.NOT_FOUND, NotFoundError),
        (grpc.StatusCode.UNAVAILABLE, UnavailableError),
        (grpc.StatusCode.DEADLINE_EXCEEDED, DeadlineExceededError),
        (grpc.StatusCode.RESOURCE_EXHAUSTED, ResourceExhaustedError),
        (grpc.StatusCode.UNAUTHENTICATED, UnauthenticatedError),
        (grpc.StatusCode.PERMISSION_DENIED, PermissionDeniedError),
        (grpc.StatusCode.FAILED_PRECONDITION, FailedPreconditionError),
        (grpc.StatusCode.UNIMPLEMENTED, UnimplementedError),
    ]
}


def error_for(code: int, text: str) -> SennitError:
    return _BY_CODE.get(code, SennitError)(text)


def from_grpc(error: grpc.RpcError) -> SennitError:
    return error_for(error.code().value[0], error.details() or error.code().name)
