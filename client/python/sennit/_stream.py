"""How the sender of a stream tells its receiver what comes next.

The sender queues an event for each request, so that one which cannot be encoded keeps its place
among the replies.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from sennit._errors import SennitError, error_for
from sennit._inference import Outputs, decode
from sennit._protocol import Message

# How far the sender may run ahead of the receiver: twice the requests that a server works on.
WINDOW = 128


class Mark(enum.Enum):
    """After either, the receiver reads from the call."""

    SENT = enum.auto()
    # The requests have run out, or the call has ended.
    END = enum.auto()


@dataclass(frozen=True)
class Abort:
    """The caller's own iterator has raised."""

    error: BaseException


Event: TypeAlias = Mark | Abort | SennitError


def check_requests(requests: object) -> None:
    if isinstance(requests, Mapping):
        raise TypeError("a stream takes an iterable with a dict of inputs for each request")


def detached(error: SennitError) -> SennitError:
    """A copy without the traceback, which would keep the source and its arrays alive."""
    return type(error)(*error.args)


def result_of(
    event: Event, reply: Message | None, return_exceptions: bool
) -> Outputs | SennitError | None:
    """What the stream yields next, or None at its end."""
    if isinstance(event, Abort):
        raise event.error
    if event is Mark.END:
        return None
    if isinstance(event, SennitError):
        error = event
    elif reply is None:
        raise SennitError("the server ended the stream before its last reply")
    elif not reply.error_message:
        return decode(reply.infer_response)
    else:
        # The protocol gives a streamed error no code; a Sennit server adds one as a parameter.
        code = reply.infer_response.parameters["sennit_status_code"].int64_param
        error = error_for(code, reply.error_message)
    if return_exceptions:
        return error
    raise error
