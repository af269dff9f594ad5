"""tritonclient's asyncio client for gRPC."""

import asyncio

import numpy as np
import pytest
from harness import TIMEOUT, tensors
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

INPUTS = [np.full((2, 4), number, np.float32) for number in range(20)]


def run(server, session):
    async def connected():
        async with InferenceServerClient(server.address) as client:
            return await asyncio.wait_for(session(client), TIMEOUT)

    return asyncio.run(connected())


def test_descriptions(server):
    async def session(client):
        assert await client.is_server_live()
        assert await client.is_server_ready()
        assert await client.is_model_ready("double")
        assert not await client.is_model_ready("absent")
        assert "statistics" in (await client.get_server_metadata()).extensions
        assert (await client.get_model_metadata("double")).inputs[0].shape == [-1, 4]
        assert (await client.get_model_config("double")).config.input[0].name == "x"
        assert (await client.get_inference_statistics("double")).model_stats[0].name == "double"
        index = await client.get_model_repository_index()
        assert "double" in [model.name for model in index.models]

    run(server, session)


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_concurrent_requests(server, compression):
    async def session(client):
        with pytest.raises(InferenceServerException, match=r"NOT_FOUND.*unknown model"):
            await client.infer("absent", tensors(x=INPUTS[0]))
        options = {"compression_algorithm": compression}
        return await asyncio.gather(
            *(client.infer("double", tensors(x=x), **options) for x in INPUTS)
        )

    for x, result in zip(INPUTS, run(server, session), strict=True):
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)


def test_a_stream_answers_in_order_and_outlives_an_error(server):
    async def requests():
        yield {"model_name": "absent", "inputs": tensors(x=INPUTS[0])}
        for x in INPUTS:
            yield {"model_name": "double", "inputs": tensors(x=x)}

    async def session(client):
        return [reply async for reply in client.stream_infer(requests())]

    (_, error), *replies = run(server, session)
    assert "unknown model" in error.message()
    for x, (result, _) in zip(INPUTS, replies, strict=True):
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)
