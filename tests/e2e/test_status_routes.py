"""What the status page is served from. tests/slow/test_status_page.py opens it in a browser."""

from urllib.parse import quote

import networks
import pytest
from harness import ROOT
from rest import X, call, request

PAGE = ROOT / "server/status/page"
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
DATA_PATHS = ["/status/snapshot", "/status/plan/m/1", "/status/plan/absent/1"]


def test_every_file_is_served_as_written_under_a_strict_policy(server):
    assert f"the status page is at http://{server.http_address}/\n" in server.log
    assert call(server, "/").body.startswith(b"<!doctype html>")
    for file in PAGE.iterdir():
        answer = call(server, "/" if file.name == "index.html" else f"/status/{file.name}")
        assert answer.body == file.read_bytes()
        assert answer.headers.get_content_type() == TYPES[file.suffix]
        rules = dict(
            rule.split(" ", 1) for rule in answer.headers["Content-Security-Policy"].split("; ")
        )
        assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
        assert set(rules.values()) == {"'none'", "'self'"}


def test_the_plan_is_the_picture_that_explain_draws(server):
    drawn = server.cli("explain", "convnet", "--format", "svg").stdout
    assert call(server, "/status/plan/convnet/1").body.decode() == drawn
    assert "not '2'" in call(server, "/status/plan/convnet/2").error(404)


@pytest.mark.parametrize(
    "path", ["/status", "/status/", "/status/absent.js", "/status/plan/double"]
)
def test_other_paths_are_not_found(server, path):
    assert "there is no route" in call(server, path).error(404)


@pytest.mark.parametrize("path", ["/", "/status/page.js", "/status/snapshot"])
def test_takes_only_get_and_no_body(server, path):
    assert call(server, path, method="HEAD").status == 200
    assert "only GET" in call(server, path, "{}").error(405)
    assert "takes no body" in call(server, path, "{}", method="GET").error(400)


def test_the_routes_are_not_in_the_description_of_the_api(server):
    assert all(path.startswith("/v2") for path in call(server, "/v2/openapi.json").json["paths"])


def test_data_needs_the_inference_right_and_shows_models_and_workers(serve, repository, tmp_path):
    name = '<b a="%41">é#?'
    networks.store(repository, name, networks.scale(2))
    networks.store(repository, "m", networks.scale(2))
    networks.store(repository, "broken", networks.unknown_operator())
    (tmp_path / "users").write_text("user-token")
    server = serve(repository, "--workers", 1, "--token-file", tmp_path / "users")
    assert call(server, "/").status == call(server, "/status/page.js").status == 200
    for path in DATA_PATHS:
        assert "token" in call(server, path).error(401)
        assert "token" in call(server, path, headers={"Authorization": "Bearer wrong"}).error(401)

    token = {"Authorization": "Bearer user-token"}
    assert call(server, "/v2/models/m/infer", request(), token).status == 200
    call(server, "/v2/models/m/infer", request(name="wrong"), token).error(400)
    answer = call(server, "/status/snapshot", headers=token)
    assert answer.headers["Cache-Control"] == "no-store"
    odd, broken, used = answer.json["models"]
    assert (odd["name"], odd["state"]) == (name, "ready")
    assert (broken["state"], broken["serving"]) == ("unavailable", None)
    assert "Frobnicate" in broken["reason"]
    counts = used["serving"]["counts"]
    assert (counts["successes"], counts["failures"], counts["rows"]) == (1, 1, len(X))
    assert sum(counts["latencies"]) == 1
    assert [worker["state"] for worker in answer.json["workers"]] == ["ready"]
    plan = call(server, f"/status/plan/{quote(name, safe='')}/1", headers=token)
    assert '&lt;b a="%41"&gt;é#? version 1' in plan.body.decode()
