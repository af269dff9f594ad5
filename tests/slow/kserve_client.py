"""Uses the shared test server through the KServe SDK: `kserve_client.py rest|grpc ADDRESS`.

It is a program of its own because KServe and tritonclient both define the protobuf package
`inference`, and so cannot be imported together.
"""

import asyncio
import sys

import grpc
import httpx
import numpy as np
import pytest
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput

X = np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])


def tensor(name, array, form):
    if form == "list":
        return InferInput(name, list(array.shape), "FP32", data=array.ravel().tolist())
    made = InferInput(name, list(array.shape), "FP32")
    made.set_data_from_numpy(array, binary_data=form == "binary")
    return made


async def check_inference(infer, error):
    for form in ["list", "array", "binary"]:
        inputs = [tensor("x", X, form)]
        reply = await infer(InferRequest("double", inputs, form, parameters={"priority": 1}))
        assert (reply.id, reply.model_name) == (form, "double")
        np.testing.assert_array_equal(reply.get_output_by_name("y").as_numpy(), 2 * X)

    for binary in [False, True]:
        inputs = [tensor("a", 3 * X[0], "binary"), tensor("b", X[0], "binary")]
        wanted = [RequestedOutput("difference", {"binary_data": binary})]
        [output] = (await infer(InferRequest("pair", inputs, request_outputs=wanted))).outputs
        np.testing.assert_array_equal(output.as_numpy(), 2 * X[0])

    with pytest.raises(error, match="unknown model"):
        await infer(InferRequest("absent", [tensor("x", X, "list")]))
    with pytest.raises(error, match="wrong"):
        await infer(InferRequest("double", [tensor("wrong", X, "list")]))


async def over_rest(url):
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(url)
        assert await client.is_server_ready(url)
        assert await client.is_model_ready(url, "double")
        await check_inference(
            lambda request: client.infer(url, request, request.model_name), httpx.HTTPStatusError
        )


async def over_grpc(address):
    async with InferenceGRPCClient(address) as client:
        assert await client.is_server_live()
        assert await client.is_server_ready()
        assert await client.is_model_ready("double")
        assert not await client.is_model_ready("absent")
        await check_inference(client.infer, grpc.RpcError)


if __name__ == "__main__":
    asyncio.run({"rest": over_rest, "grpc": over_grpc}[sys.argv[1]](sys.argv[2]))
