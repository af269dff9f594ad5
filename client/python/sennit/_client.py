"""The blocking client."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from typing import Any, Literal, overload

import grpc
from numpy.typing import ArrayLike

from sennit import _protocol, _queries
from sennit._connection import Connection, Outbox
from sennit._errors import SennitError
from sennit._inference import Encoder, Inputs, Options, Outputs, decode, merge
from sennit._models import ModelDescription, ModelStatus
from sennit._placement import Explanation, WorkerStatus
from sennit._protocol import Message, Method
from sennit._queries import Answer, Query
from sennit._retry import Attempts, Deadline, RetryPolicy
from sennit._stream import WINDOW, Abort, Event, Mark, check_requests, detached, result_of
from sennit._upload import Labels, Model, Progress, Upload, with_doubt


class Client(Connection):
    """A Sennit server, through calls that block. Any number of threads may share one."""

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the calls in progress."""
        self._close()

    def infer(
        self,
        model: str,
        inputs: Inputs | None = None,
        options: Options | None = None,
        /,
        **named_inputs: ArrayLike,
    ) -> Outputs:
        """Runs a model, and returns its outputs by name. Every keyword names an input.

        An array is sent with its own type. Lists and numbers get the input's type, which
        costs one more call.
        """
        encoder = Encoder(model, options)
        deadline = self._deadline(encoder.options.timeout)
        request = self._encode(encoder, merge(inputs, named_inputs), deadline)
        return decode(self._call(_protocol.INFER, request, deadline))

    @overload
    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        options: Options | None = None,
        *,
        return_exceptions: Literal[False] = False,
    ) -> Generator[Outputs, None, None]: ...

    @overload
    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        options: Options | None = None,
        *,
        return_exceptions: bool,
    ) -> Generator[Outputs | SennitError, None, None]: ...

    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        options: Options | None = None,
        *,
        return_exceptions: bool = False,
    ) -> Generator[Outputs | SennitError, None, None]:
        """Sends requests without waiting for replies, and yields their outputs in order.

        `requests` is read on another thread. A request that fails raises in its turn and ends the
        stream, or with `return_exceptions` yields its error. A broken stream always raises.
        """
        check_requests(requests)
        encoder = Encoder(model, options)
        deadline = Deadline(encoder.options.timeout)
        sender = _Sender(lambda inputs: self._encode(encoder, inputs, self._deadline()))
        call = self._start_stream(sender.outbox, deadline)
        sender.start(requests, call)
        try:
            while True:
                event = sender.next_event()
                reply = next(call, None) if isinstance(event, Mark) else None
                if (result := result_of(event, reply, return_exceptions)) is None:
                    return
                yield result
        except grpc.RpcError as error:
            if error is not call:
                raise
            raise self._error(error) from None
        finally:
            call.cancel()
            sender.stop()

    def deploy(
        self,
        model: Model,
        name: str,
        *,
        labels: Labels = (),
        progress: Progress | None = None,
        timeout: float | None = None,
    ) -> int:
        """Stores a model as the next version of `name`, waits until it serves, and returns that.

        `model` is an ONNX file, whose external data goes with it, a serialised model or a network.
        `labels` are class names by index, or a file with one on each line. `progress` gets the
        bytes sent and their total, on this thread; if it raises, nothing is stored.

        Reaching the server is retried. The upload is not, since it could be stored twice.
        """
        deadline = Deadline(timeout)
        upload = Upload(model, name, labels)
        self._call(_protocol.SERVER_LIVE, _protocol.SERVER_LIVE.request(), deadline)
        ready = threading.Semaphore(0)
        outbox = Outbox(ready.release)
        call = self._start_upload(outbox, deadline)
        call.add_done_callback(lambda _: ready.release())
        try:
            with contextlib.closing(upload.messages()) as messages:
                for message, sent_bytes in messages:
                    ready.acquire()
                    if call.done():
                        break
                    # Reported first, since a server that has every byte takes a cancel for the end.
                    if progress:
                        progress(sent_bytes, upload.total_bytes)
                    outbox.put(message)
            outbox.close()
            if error := call.exception():
                raise with_doubt(self._error(error))
            return int(call.result().version)
        finally:
            call.cancel()
            outbox.close()

    def list_models(self) -> list[ModelStatus]:
        """Every stored model, with an entry for each version that serves or has failed."""
        return self._ask(_queries.list_models())

    def describe_model(self, name: str) -> ModelDescription:
        return self._ask(_queries.describe_model(name))

    def explain(self, name: str) -> Explanation:
        """How a model that serves is cut into partitions, and which workers run them."""
        return self._ask(_queries.explain(name))

    def list_workers(self) -> list[WorkerStatus]:
        return self._ask(_queries.list_workers())

    def is_live(self) -> bool:
        """Like `is_ready`, needs no token, is not retried, and raises if no server answers."""
        return self._ask(_queries.is_live())

    def is_ready(self, model: str | None = None) -> bool:
        """Whether the server takes requests, or whether this model serves."""
        return self._ask(_queries.is_ready(model))

    def _ask(self, query: Query[Answer]) -> Answer:
        return query.read(self._call(query.method, query.request(), *self._limits(query)))

    def _call(
        self, method: Method, request: Message, deadline: Deadline, retry: RetryPolicy | None = None
    ) -> Message:
        attempts = Attempts(retry or self._retry, deadline)
        while True:
            try:
                return self._stub(method)(request, attempts.seconds_left(), self._metadata)
            except grpc.RpcError as error:
                pause = attempts.pause_after(self._error(error))
            over = threading.Event()
            with self._pausing(over.set):
                over.wait(pause)

    def _encode(self, encoder: Encoder, inputs: Inputs, deadline: Deadline) -> Message:
        if encoder.needs_types(inputs):
            metadata = self._call(_protocol.MODEL_METADATA, encoder.types_request(), deadline)
            encoder.learn_types(metadata)
        return encoder.encode(inputs)


class _Sender:
    """Reads a stream's source and sends its requests, on a thread of its own."""

    def __init__(self, encode: Callable[[Inputs], Message]) -> None:
        self._encode = encode
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._ready = threading.Semaphore(0)
        self._room = threading.Semaphore(WINDOW - 1)
        self._stopped = False
        self.outbox = Outbox(self._ready.release)

    def start(self, requests: Iterable[Inputs], call: Any) -> None:
        call.add_done_callback(lambda _: self._events.put(Mark.END))
        # A daemon, since the source may block for ever.
        threading.Thread(target=self._send_all, args=[requests], daemon=True).start()

    def next_event(self) -> Event:
        event = self._events.get()
        self._room.release()
        return event

    def stop(self) -> None:
        self._stopped = True
        self._ready.release()
        self._room.release()
        self.outbox.close()

    def _send_all(self, requests: Iterable[Inputs]) -> None:
        try:
            for inputs in requests:
                try:
                    request = self._encode(inputs)
                except SennitError as error:
                    self._events.put(detached(error))
                else:
                    self._ready.acquire()
                    self._events.put(Mark.SENT)
                    self.outbox.put(request)
                self._room.acquire()
                if self._stopped:
                    return
        except BaseException as error:
            self._events.put(Abort(error))
        else:
            self._events.put(Mark.END)
        self.outbox.close()
