"""Plain HTTP, for what stock clients cannot be made to send."""

import http.client
import json
import socket
from dataclasses import dataclass

import numpy as np
from harness import TIMEOUT
from tritonclient.http import InferInput
from tritonclient.utils import np_to_triton_dtype

LENGTH = "Inference-Header-Content-Length"
INFER = "/v2/models/double/infer"
X = np.float32([[1, 4, 3, 2], [8, 5, 6, 7]])


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def of(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body[: int(self.headers.get(LENGTH, len(self.body)))])

    @property
    def binary(self):
        return self.body[int(self.headers[LENGTH]) :]

    @property
    def data(self):
        assert self.status == 200, self.body
        return self.json["outputs"][0]["data"]

    def error(self, status):
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), self
        return self.json["error"]


def call(server, path, body=None, headers=None, method=None, tls=None):
    """A GET, or a POST if there is a body. A dict is sent as JSON."""
    options = {"timeout": TIMEOUT} | ({"context": tls} if tls else {})
    kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    connection = kind(server.http_address, **options)
    try:
        content = json.dumps(body) if isinstance(body, dict) else body
        method = method or ("GET" if body is None else "POST")
        connection.request(method, path, content, headers or {})
        return Answer.of(connection.getresponse())
    finally:
        connection.close()


def connect(server):
    host, port = server.http_address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), TIMEOUT)


def head(path, *headers, method="POST"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: test", *headers, "", ""]).encode()


def post(path, body):
    content = json.dumps(body).encode()
    return head(path, f"Content-Length: {len(content)}") + content


def receive(connection, method="POST"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return Answer.of(response)


def request(array=X, **changes):
    """An inference request of one input. A change to None leaves that key out."""
    tensor = {"name": "x", "datatype": np_to_triton_dtype(array.dtype), "shape": array.shape}
    tensor |= {"data": array.tolist()} | changes
    return {"inputs": [{key: value for key, value in tensor.items() if value is not None}]}


def http_tensors(binary=True, **arrays):
    inputs = [InferInput(n, list(a.shape), np_to_triton_dtype(a.dtype)) for n, a in arrays.items()]
    for tensor, array in zip(inputs, arrays.values(), strict=True):
        tensor.set_data_from_numpy(array, binary_data=binary)
    return inputs
