"""Retries, timeouts and cancellation, against a server that fails as it is told to."""

import asyncio
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import sennit
from grpc import StatusCode
from harness import TIMEOUT
from sennit import Options, RetryPolicy

X = np.zeros(1, np.float32)
QUICK = RetryPolicy(attempts=3, first_pause=0.001)
ENDLESS_PAUSE = RetryPolicy(first_pause=2 * TIMEOUT, longest_pause=2 * TIMEOUT)
HANG = "hang"


class Scripted(grpc.GenericRpcHandler):
    """Meets each call with the next of `outcomes`, and after the last with an empty reply."""

    def __init__(self, port=0):
        self.outcomes, self.calls, self.times = [], [], []
        self.hanging, self.ended = threading.Event(), threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(4), [self])
        self.port = self.server.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"
        self.server.start()

    def service(self, details):
        def answer(requests, context):
            self.calls.append(details.method.rpartition("/")[2])
            self.times.append(time.monotonic())
            outcome = self.outcomes.pop(0) if self.outcomes else None
            if outcome == HANG:
                context.add_callback(self.ended.set)
                self.hanging.set()
                self.ended.wait(TIMEOUT)
            elif outcome:
                context.abort(outcome, f"failure {len(self.calls)}")
            list(requests)
            return b""

        return grpc.stream_unary_rpc_method_handler(answer)


@pytest.fixture
def fake():
    scripted = Scripted()
    yield scripted
    scripted.server.stop(0).wait()


@pytest.fixture
def client(sdk, fake):
    return sdk(fake.address, retry=QUICK)


def test_passing_failures_are_retried_up_to_the_limit(client, fake):
    fake.outcomes = [StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED]
    assert client.infer("m", x=X) == {}
    fake.outcomes = [StatusCode.UNAVAILABLE] * 4
    with pytest.raises(sennit.UnavailableError, match="failure 6"):
        client.list_models()


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (StatusCode.INTERNAL, sennit.SennitError),
        (StatusCode.FAILED_PRECONDITION, sennit.FailedPreconditionError),
    ],
)
def test_other_failures_are_not(client, fake, code, kind):
    fake.outcomes = [code]
    with pytest.raises(kind, match="failure 1") as error:
        client.infer("m", x=X)
    assert error.type is kind


def test_pauses_double(sdk, fake):
    fake.outcomes = [StatusCode.UNAVAILABLE] * 3
    sdk(fake.address, retry=RetryPolicy(first_pause=0.02)).infer("m", x=X)
    pauses = [later - earlier for earlier, later in itertools.pairwise(fake.times)]
    assert all(
        pause >= 0.8 * least for pause, least in zip(pauses, [0.02, 0.04, 0.08], strict=True)
    )


def test_uploads_streams_and_health_checks_are_not_retried(client, fake):
    fake.outcomes = [StatusCode.UNAVAILABLE, None, *[StatusCode.UNAVAILABLE] * 3]
    with pytest.raises(sennit.UnavailableError, match="may have been stored"):
        client.deploy(b"model", "m")
    with pytest.raises(sennit.UnavailableError):
        list(client.stream("m", [{"x": X}]))
    with pytest.raises(sennit.UnavailableError):
        client.is_ready()
    assert fake.calls == ["ServerLive", "ServerLive", "Deploy", "ModelStreamInfer", "ServerReady"]


def test_a_timeout_spans_the_retries(sdk, fake):
    patient = RetryPolicy(first_pause=10 * TIMEOUT, longest_pause=10 * TIMEOUT)
    client = sdk(fake.address, timeout=1.5, retry=patient)
    client.infer("m", {"x": X}, Options(timeout=float("inf")))
    fake.outcomes = [StatusCode.UNAVAILABLE]
    with pytest.raises(sennit.DeadlineExceededError, match=r"last error.*failure 2"):
        client.infer("m", x=X)


def test_a_timeout_ends_a_call_that_hangs(client, fake):
    fake.outcomes = [HANG]
    with pytest.raises(TimeoutError):
        client.infer("m", {"x": X}, Options(timeout=0.1))


def test_a_client_outlasts_a_restart(sdk, fake):
    client = sdk(fake.address, retry=RetryPolicy(attempts=100))
    client.list_models()
    fake.server.stop(0).wait()
    with ThreadPoolExecutor(1) as thread:
        restart = thread.submit(lambda: time.sleep(0.1) or Scripted(fake.port))
        assert client.list_models() == []
        restart.result().server.stop(0).wait()


@pytest.mark.parametrize(
    ("start", "outcomes"),
    [
        (lambda client: client.infer("m", x=X), [HANG]),
        (lambda client: anext(client.stream("m", [{"x": X}])), [HANG]),
        (lambda client: client.deploy(b"model", "m"), [None, HANG]),
    ],
    ids=["infer", "stream", "deploy"],
)
def test_cancelling_a_task_cancels_its_call(fake, start, outcomes):
    async def cancel():
        async with sennit.AsyncClient(fake.address) as client:
            task = asyncio.ensure_future(start(client))
            assert await asyncio.to_thread(fake.hanging.wait, TIMEOUT)
            task.cancel()
            assert await asyncio.to_thread(fake.ended.wait, TIMEOUT)

    fake.outcomes = list(outcomes)
    asyncio.run(cancel())


def await_first_call(fake):
    end = time.monotonic() + TIMEOUT
    while not fake.calls and time.monotonic() < end:
        time.sleep(0.01)
    time.sleep(0.1)


@pytest.mark.parametrize("outcome", [HANG, StatusCode.UNAVAILABLE])
def test_closing_ends_a_call_in_an_attempt_or_a_pause(fake, outcome):
    fake.outcomes = [outcome]
    client = sennit.Client(fake.address, retry=ENDLESS_PAUSE)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(client.list_models)
        await_first_call(fake)
        client.close()
        assert type(call.exception(TIMEOUT)) is sennit.SennitError
    with pytest.raises(sennit.SennitError, match="the client is closed"):
        client.is_live()


@pytest.mark.parametrize("outcome", [HANG, StatusCode.UNAVAILABLE])
def test_closing_ends_a_task_in_an_attempt_or_a_pause(fake, outcome):
    async def close():
        async with sennit.AsyncClient(fake.address, retry=ENDLESS_PAUSE) as client:
            task = asyncio.ensure_future(client.list_models())
            await asyncio.to_thread(await_first_call, fake)
        with pytest.raises(sennit.SennitError, match="closed"):
            await asyncio.wait_for(task, TIMEOUT)

    fake.outcomes = [outcome]
    asyncio.run(close())
