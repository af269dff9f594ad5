"""The asyncio client."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias, overload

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

Requests: TypeAlias = Iterable[Inputs] | AsyncIterable[Inputs]


class AsyncClient(Connection):
    """`Client` for asyncio. Cancelling a task cancels its call. It is not tied to one loop."""

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the calls in progress."""
        await asyncio.to_thread(self._close)

    async def infer(
        self,
        model: str,
        inputs: Inputs | None = None,
        options: Options | None = None,
        /,
        **named_inputs: ArrayLike,
    ) -> Outputs:
        """See `Client.infer`."""
        encoder = Encoder(model, options)
        deadline = self._deadline(encoder.options.timeout)
        request = await self._encode(encoder, merge(inputs, named_inputs), deadline)
        return decode(await self._call(_protocol.INFER, request, deadline))

    @overload
    def stream(
        self,
        model: str,
        requests: Requests,
        options: Options | None = None,
        *,
        return_exceptions: Literal[False] = False,
    ) -> AsyncGenerator[Outputs, None]: ...

    @overload
    def stream(
        self,
        model: str,
        requests: Requests,
        options: Options | None = None,
        *,
        return_exceptions: bool,
    ) -> AsyncGenerator[Outputs | SennitError, None]: ...

    async def stream(
        self,
        model: str,
        requests: Requests,
        options: Options | None = None,
        *,
        return_exceptions: bool = False,
    ) -> AsyncGenerator[Outputs | SennitError, None]:
        """See `Client.stream`. `requests` is read by a task on this loop."""
        check_requests(requests)
        encoder = Encoder(model, options)
        deadline = Deadline(encoder.options.timeout)
        events: asyncio.Queue[Event] = asyncio.Queue()
        ready, room = asyncio.Semaphore(0), asyncio.Semaphore(WINDOW - 1)
        outbox = Outbox(_on_this_loop(ready.release))
        call = self._start_stream(outbox, deadline)
        call.add_done_callback(_on_this_loop(lambda: events.put_nowait(Mark.END)))
        sender = asyncio.create_task(self._send_all(encoder, requests, outbox, ready, events, room))
        # Reads can block for long, so they must not use up the loop's shared threads.
        reader = ThreadPoolExecutor(1)
        try:
            while True:
                event, reply = await events.get(), None
                if isinstance(event, Mark):
                    reply = await asyncio.wrap_future(reader.submit(next, call, None))
                if (result := result_of(event, reply, return_exceptions)) is None:
                    return
                room.release()
                yield result
        except grpc.RpcError as error:
            if error is not call:
                raise
            raise self._error(error) from None
        finally:
            call.cancel()
            sender.cancel()
            outbox.close()
            reader.shutdown(wait=False)

    async def deploy(
        self,
        model: Model,
        name: str,
        *,
        labels: Labels = (),
        progress: Progress | None = None,
        timeout: float | None = None,
    ) -> int:
        """See `Client.deploy`. `progress` is a plain function, called on this loop."""
        deadline = Deadline(timeout)
        upload = await asyncio.to_thread(Upload, model, name, labels)
        await self._call(_protocol.SERVER_LIVE, _protocol.SERVER_LIVE.request(), deadline)
        ready = asyncio.Semaphore(0)
        outbox = Outbox(_on_this_loop(ready.release))
        call = self._start_upload(outbox, deadline)
        call.add_done_callback(_on_this_loop(ready.release))
        messages = upload.messages()
        try:
            while part := await asyncio.to_thread(next, messages, None):
                message, sent_bytes = part
                await ready.acquire()
                if call.done():
                    break
                # Reported first, since a server that has every byte takes a cancel for the end.
                if progress:
                    progress(sent_bytes, upload.total_bytes)
                outbox.put(message)
            outbox.close()
            await _finish(call)
            if error := call.exception():
                raise with_doubt(self._error(error))
            return int(call.result().version)
        finally:
            call.cancel()
            outbox.close()

    async def list_models(self) -> list[ModelStatus]:
        """See `Client.list_models`."""
        return await self._ask(_queries.list_models())

    async def describe_model(self, name: str) -> ModelDescription:
        return await self._ask(_queries.describe_model(name))

    async def explain(self, name: str) -> Explanation:
        """See `Client.explain`."""
        return await self._ask(_queries.explain(name))

    async def list_workers(self) -> list[WorkerStatus]:
        return await self._ask(_queries.list_workers())

    async def is_live(self) -> bool:
        """See `Client.is_live`."""
        return await self._ask(_queries.is_live())

    async def is_ready(self, model: str | None = None) -> bool:
        """See `Client.is_ready`."""
        return await self._ask(_queries.is_ready(model))

    async def _ask(self, query: Query[Answer]) -> Answer:
        return query.read(await self._call(query.method, query.request(), *self._limits(query)))

    async def _call(
        self, method: Method, request: Message, deadline: Deadline, retry: RetryPolicy | None = None
    ) -> Message:
        attempts = Attempts(retry or self._retry, deadline)
        while True:
            try:
                call = self._stub(method).future(request, attempts.seconds_left(), self._metadata)
                await _finish(call)
                return call.result()
            except grpc.RpcError as error:
                pause = attempts.pause_after(self._error(error))
            over = asyncio.Event()
            asyncio.get_running_loop().call_later(pause, over.set)
            with self._pausing(_on_this_loop(over.set)):
                await over.wait()

    async def _encode(self, encoder: Encoder, inputs: Inputs, deadline: Deadline) -> Message:
        if encoder.needs_types(inputs):
            metadata = await self._call(_protocol.MODEL_METADATA, encoder.types_request(), deadline)
            encoder.learn_types(metadata)
        return encoder.encode(inputs)

    async def _send_all(
        self,
        encoder: Encoder,
        requests: Requests,
        outbox: Outbox,
        ready: asyncio.Semaphore,
        events: asyncio.Queue[Event],
        room: asyncio.Semaphore,
    ) -> None:
        try:
            async for inputs in _each(requests):
                try:
                    request = await self._encode(encoder, inputs, self._deadline())
                except SennitError as error:
                    events.put_nowait(detached(error))
                else:
                    await ready.acquire()
                    events.put_nowait(Mark.SENT)
                    outbox.put(request)
                await room.acquire()
        except Exception as error:
            events.put_nowait(Abort(error))
        else:
            events.put_nowait(Mark.END)
        outbox.close()


async def _each(requests: Requests) -> AsyncIterator[Inputs]:
    if isinstance(requests, AsyncIterable):
        async for inputs in requests:
            yield inputs
    else:
        for inputs in requests:
            yield inputs


def _on_this_loop(action: Callable[[], object]) -> Callable[..., None]:
    """A callback for gRPC's threads, which may outlive the loop."""
    loop = asyncio.get_running_loop()

    def schedule(*_: object) -> None:
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(action)

    return schedule


async def _finish(call: Any) -> None:
    done = asyncio.Event()
    call.add_done_callback(_on_this_loop(done.set))
    try:
        await done.wait()
    finally:
        call.cancel()
