"""The calls that only ask a question, for both clients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sennit import _protocol
from sennit._models import ModelDescription, ModelStatus, to_description, to_statuses
from sennit._placement import Explanation, WorkerStatus, to_explanation, to_workers
from sennit._protocol import Message, Method

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Query(Generic[Answer]):
    method: Method
    read: Callable[[Message], Answer]
    # Of the model that it asks about, if any.
    name: str | None = None
    is_health_check: bool = False

    def request(self) -> Message:
        return self.method.request(**({} if self.name is None else {"name": self.name}))


def list_models() -> Query[list[ModelStatus]]:
    return Query(_protocol.LIST_MODELS, to_statuses)


def describe_model(name: str) -> Query[ModelDescription]:
    return Query(_protocol.DESCRIBE_MODEL, to_description, name)


def explain(name: str) -> Query[Explanation]:
    return Query(_protocol.EXPLAIN, to_explanation, name)


def list_workers() -> Query[list[WorkerStatus]]:
    return Query(_protocol.LIST_WORKERS, to_workers)


def is_live() -> Query[bool]:
    return Query(_protocol.SERVER_LIVE, lambda reply: reply.live, is_health_check=True)


def is_ready(model: str | None) -> Query[bool]:
    method = _protocol.SERVER_READY if model is None else _protocol.MODEL_READY
    return Query(method, lambda reply: reply.ready, model, is_health_check=True)
