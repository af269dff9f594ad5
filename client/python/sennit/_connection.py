"""The channel and the settings that both clients are made of.

The asyncio client uses gRPC's threaded channel too. In `grpc.aio`, a write that races with the
server's refusal replaces that refusal with "Internal error from Core".
"""

import contextlib
import os
import queue
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from sennit import _protocol
from sennit._errors import InvalidArgumentError, SennitError, UnavailableError, from_grpc
from sennit._protocol import Message, Method
from sennit._queries import Query
from sennit._retry import Deadline, RetryPolicy

Pem: TypeAlias = str | os.PathLike[str] | bytes

_NO_RETRIES = RetryPolicy(attempts=1)
_HEALTH_TIMEOUT = 10
_ADDRESS = re.compile(r"(\[[^\]\s/]+\]|[^\s:/\[\]]+):([0-9]{1,5})")
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # Calls fail at once while the channel waits to reconnect, so it must keep up with the retries.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Each is the path of a PEM file, or its content as bytes."""

    authority: Pem | None = None
    """Has signed the server's certificate. None for the public authorities that gRPC trusts."""
    certificate: Pem | None = None
    """With `key`, for a server that asks for the client's certificate."""
    key: Pem | None = field(default=None, repr=False)


class Connection:
    def __init__(
        self,
        address: str = "127.0.0.1:8001",
        *,
        tls: bool | Tls = False,
        token: str | None = None,
        timeout: float | None = None,
        retry: RetryPolicy | None = None,
    ) -> None:
        """Connects at the first call, and again whenever the connection is lost.

        `address` is the server's gRPC port, as "host:port" or "[IPv6]:port". `timeout` is in
        seconds and spans a call's retries. It holds for all calls but `deploy` and `stream`.
        """
        if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[2]) < 2**16:
            raise InvalidArgumentError(
                f"expected the server's gRPC port as HOST:PORT or [IPv6]:PORT, got {address!r}"
            )
        self._address = address
        self._metadata = _bearer(token)
        self._timeout = timeout
        self._retry = retry or RetryPolicy()
        self._closed = False
        self._pauses: set[Callable[[], object]] = set()
        # The scheme keeps a host that is named "unix" from being taken for one.
        target = f"dns:///{address}"
        if tls:
            credentials = _credentials(tls if isinstance(tls, Tls) else Tls())
            self._channel = grpc.secure_channel(target, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(target, _CHANNEL_OPTIONS)

    def _close(self) -> None:
        self._closed = True
        for end_pause in self._pauses.copy():
            end_pause()
        self._channel.close()

    @contextlib.contextmanager
    def _pausing(self, end_pause: Callable[[], object]) -> Iterator[None]:
        """For the wait between two attempts. Closing the client calls `end_pause`."""
        self._pauses.add(end_pause)
        try:
            self._check_open()
            yield
        finally:
            self._pauses.remove(end_pause)

    def _check_open(self) -> None:
        if self._closed:
            raise SennitError("the client is closed")

    def _deadline(self, timeout: float | None = None) -> Deadline:
        return Deadline(self._timeout if timeout is None else timeout)

    def _limits(self, query: Query[Any]) -> tuple[Deadline, RetryPolicy]:
        if not query.is_health_check:
            return self._deadline(), self._retry
        return Deadline(_HEALTH_TIMEOUT if self._timeout is None else self._timeout), _NO_RETRIES

    def _start_stream(self, outbox: "Outbox", deadline: Deadline) -> Any:
        stub = self._stub(_protocol.STREAM_INFER)
        return stub(iter(outbox), deadline.seconds_left(), self._metadata)

    def _start_upload(self, outbox: "Outbox", deadline: Deadline) -> Any:
        stub = self._stub(_protocol.DEPLOY)
        return stub.future(iter(outbox), deadline.seconds_left(), self._metadata)

    def _stub(self, method: Method) -> Any:
        """Gives gRPC's callable, which takes a request or an iterator of them."""
        self._check_open()
        open_call = getattr(self._channel, method.kind)
        return open_call(method.path, method.request.SerializeToString, method.response.FromString)

    def _error(self, error: grpc.RpcError) -> SennitError:
        translated = from_grpc(error)
        if isinstance(translated, UnavailableError):
            return UnavailableError(f"{self._address} is unavailable: {translated}{_advice(error)}")
        return translated


class Outbox:
    """Hands a call its requests, which gRPC reads as an iterator on a thread of its own.

    That thread calls `on_ready` whenever it wants another.
    """

    def __init__(self, on_ready: Callable[[], object]) -> None:
        self._on_ready = on_ready
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def __iter__(self) -> Iterator[Message]:
        self._on_ready()
        while (message := self._messages.get()) is not None:
            yield message
            self._on_ready()

    def put(self, message: Message) -> None:
        self._messages.put(message)

    def close(self) -> None:
        self._messages.put(None)


def _advice(error: grpc.RpcError) -> str:
    """gRPC's text is all that tells a closed port from a failed handshake."""
    text = error.details() or ""
    if "Connection refused" in text:
        return "; start a server with `sennit serve`, or check the address"
    if "failed to connect" in text:
        return "; check that this is the gRPC port (8001 by default), and that `tls` suits it"
    return ""


def _bearer(token: str | None) -> tuple[tuple[str, str], ...]:
    # A file's last line break and a byte-order mark are no part of the token.
    token = (token or "").removeprefix("\ufeff").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InvalidArgumentError("a token must be one line of ASCII without spaces")
    return (("authorization", f"Bearer {token}"),) if token else ()


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    if (tls.certificate is None) != (tls.key is None):
        raise InvalidArgumentError("a TLS certificate and its key must be given together")
    return grpc.ssl_channel_credentials(
        _read_pem("authority", tls.authority),
        _read_pem("key", tls.key),
        _read_pem("certificate", tls.certificate),
    )


def _read_pem(role: str, source: Pem | None) -> bytes | None:
    if source is None:
        return None
    if isinstance(source, str) and "-----BEGIN" in source:
        # As a missing path it would be quoted, and it may be a key.
        raise InvalidArgumentError(f"give the TLS {role} as a path or as bytes, not as text")
    pem = source if isinstance(source, bytes) else Path(source).read_bytes()
    if b"-----BEGIN" not in pem:
        raise InvalidArgumentError(f"the TLS {role} is not in PEM format")
    return pem
