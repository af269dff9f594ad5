"""The OpenAPI description, against the server that gives it."""

import re
import uuid

import networks
import pytest
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate
from rest import call, request
from tritonclient.utils import shared_memory


@pytest.fixture
def region():
    key = f"/sennit-test-{uuid.uuid4()}"
    handle = shared_memory.create_shared_memory_region("r", key, 64)
    yield key
    shared_memory.destroy_shared_memory_region(handle)


def test_description_is_valid(server):
    validate(call(server, "/v2/openapi.json").json)


def test_every_operation_answers_as_described(serve, repository, region):
    networks.store(repository, "m", networks.scale(2))
    (repository / "m/config.pbtxt").write_text(
        "max_batch_size: 4 dynamic_batching { priority_levels: 2 default_priority_level: 1\n"
        "  priority_queue_policy { key: 1 value { max_queue_size: 9 } } }"
    )
    server = serve(repository, "--workers", 1, "--allow-shared-memory")
    description = call(server, "/v2/openapi.json").json
    # So that a key which is sent but not described fails.
    for schema in description["components"]["schemas"].values():
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)

    def check(part, value):
        schema = part["content"]["application/json"]["schema"]
        OAS30Validator(schema | {"components": description["components"]}).validate(value)

    infer = request(shape=[2, 4]) | {"id": "a", "outputs": [{"name": "y"}]}
    bodies = {"infer": infer, "register": {"key": region, "byte_size": 64}}
    for template, item in description["paths"].items():
        [(method, operation)] = item.items()
        path = template.format(model="m", version=1, region="r")
        assert re.findall(r"{(\w+)}", template) == [
            parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "path"
        ]
        body = None
        if "requestBody" in operation:
            body = bodies.get(path.rsplit("/", 1)[1], {})
            check(operation["requestBody"], body)
        answer = call(server, path, body, method=method.upper())
        assert answer.status == 200, (path, answer)
        check(operation["responses"]["200"], answer.json)
        refusal = call(server, path, method="DELETE")
        assert (refusal.status, method.upper() in refusal.headers["Allow"]) == (405, True)
        check(operation["responses"]["default"], refusal.json)
