"""The status page in headless Chromium. Screenshots go to build/screenshots."""

import os
import signal
import threading
from contextlib import contextmanager

import networks
import numpy as np
import pytest
from harness import ROOT, wait_for
from onnx import helper
from rest import INFER, call, request
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

SCREENSHOTS = ROOT / "build/screenshots"
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'%41#?é"
IDLE = ["0", "0", "\N{EN DASH}", "\N{EN DASH}"]
CHROMIUM_FLAGS = [
    "--headless",
    # Its sandbox does not start as root.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page:
    def __init__(self, browser):
        self.browser = browser
        self.run = browser.execute_script

    def open(self, server, health="Ready"):
        self.browser.get(f"http://{server.http_address}/")
        self.wait_for_text("#health", health)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the elements that are displayed."""
        return self.run(
            """return [...document.querySelectorAll(arguments[0])]
                .filter((found) => found.checkVisibility()).map((found) => found.textContent)""",
            selector,
        )

    def wait_for_text(self, selector, text):
        wait_for(lambda: any(text in shown for shown in self.texts(selector)))

    def rows(self, section):
        """A dict for each row, by the columns that are displayed."""
        headings, *rows = self.run(
            """return [...document.querySelectorAll(`${arguments[0]} tr`)].map((row) =>
                [...row.cells].filter((cell) => cell.checkVisibility())
                    .map((cell) => cell.innerText.trim()))""",
            section,
        )
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def model(self, name):
        return next(row for row in self.rows("#models") if row["Model"].split("\n")[0] == name)

    def choose(self, name):
        self.browser.find_element(By.LINK_TEXT, name).click()
        self.wait_for_text("#chosen-name", name)

    def resize(self, width, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def photograph(self, name, width=1280):
        """Also checks that nothing but the plan is wider than its room."""
        self.resize(width)
        self.resize(width, max(600, self.run("return document.documentElement.offsetHeight")))
        SCREENSHOTS.mkdir(parents=True, exist_ok=True)
        assert self.browser.save_screenshot(SCREENSHOTS / f"{name}.png")
        assert not self.run(
            """return [...document.querySelectorAll("html, .scroll, figure, th, td")]
                .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.outerHTML)"""
        )
        self.resize(1280)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails the test if a script throws or the page breaks its own policy."""
    page = Page(browser)
    page.resize(1280)
    page.prefer("light")
    yield page
    browser.get("about:blank")
    assert not [entry for entry in browser.get_log("browser") if entry["source"] != "network"]


@contextmanager
def traffic(server):
    stop = threading.Event()
    image = np.ones((2, 16, 64, 64), np.float32)

    def send():
        while not stop.wait(0.01):
            server.infer("convnet", x=image)
            call(server, INFER, request())
            call(server, INFER, request(name="wrong"))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def test_shows_models_workers_plans_and_live_figures(page, serve, repository):
    networks.store(repository, "convnet", networks.convnet())
    networks.store(repository, "double", networks.scale(2))
    networks.store(repository, "mystery", networks.unknown_operator())
    server = serve(repository, "--workers", 2, "--partitions", 2)
    page.open(server)
    assert page.texts("#models a") == ["mystery", "convnet", "double"]
    assert page.model("mystery")["State"] == "unavailable"
    assert "Frobnicate" in page.model("mystery")["Model"]
    assert page.model("convnet")["Partitions"] == "2"
    assert [(row["State"], row["Where"]) for row in page.rows("#workers")] == [
        ("ready", f"process {worker['pid']}") for worker in server.workers()
    ]
    page.wait_for_text("#plan text", "convnet version 1")
    explained = server.cli("explain", "convnet").stdout
    assert page.texts("#plan text") == [line.strip() for line in explained.splitlines() if line]

    wait_for(lambda: page.texts("#overall dd") == IDLE)
    with traffic(server):
        wait_for(lambda: page.find("#overall path.p99").get_attribute("d").count("L") >= 5)
        assert not set(IDLE) & set(page.texts("#overall dd"))
        assert page.texts("#chosen dd")[:2] == [page.model("convnet")["Req/s"], "0"]
        assert page.model("convnet")["Batch"] == "2"
        page.photograph("serving")
        page.photograph("serving-narrow", 360)
        page.prefer("dark")
        page.photograph("serving-dark")
    wait_for(lambda: page.texts("#overall dd") == IDLE)
    (counted,) = call(server, "/v2/models/double/stats").json["model_stats"]
    for column, kind in [("Succeeded", "success"), ("Failed", "fail")]:
        assert page.model("double")[column] == f"{counted['inference_stats'][kind]['count']:,}"

    os.kill(server.workers()[0]["pid"], signal.SIGKILL)
    wait_for(lambda: [row["Restarts"] for row in page.rows("#workers")] == ["1", "0"])
    page.choose("mystery")
    assert "Frobnicate" in page.texts("#chosen-note")[0]
    assert not page.texts("#plan, #chosen figure")
    loaded = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(url.startswith(f"http://{server.http_address}/status/") for url in loaded)


def test_figures_come_from_the_last_seconds_and_survive_counts_that_start_again(page, server):
    page.open(server)
    # Each is the uptime, and the requests that took up to 1 s, up to 3 s and longer.
    snapshots = [[10, 5, 0, 0], [12, 7, 8, 0], [17, 7, 8, 10], [22, 5, 0, 0], [1, 9, 0, 0]]
    figures = page.run(
        """const { Traffic } = await import("/status/traffic.js");
        const traffic = new Traffic();
        return arguments[0].map(([uptime, ...latencies]) => {
          const successes = latencies.reduce((a, b) => a + b);
          const counts = { successes, failures: 0, rows: 0, runs: 0, latencies };
          const models = [{ name: "m", version: 1, serving: { counts } }];
          traffic.add({ uptime, latency_bounds: [1, 3], models });
          const { rate, median, p99 } = traffic.latest("m/1");
          return [rate, median, p99];
        });""",
        snapshots,
    )
    first, mixed, slow, reloaded, restarted = figures
    assert first == restarted == [None] * 3
    assert mixed == pytest.approx([5, 1.75, 2.975])
    assert slow == [2, 3, 3]
    assert reloaded == pytest.approx([1, 0.5, 0.99])


def test_an_empty_server_then_a_model_then_an_outage(page, serve, repository, tmp_path):
    server = serve(repository, "--workers", 1)
    page.open(server)
    assert "sennit deploy" in page.texts("#no-models")[0]
    page.photograph("empty")
    (tmp_path / "m.onnx").write_bytes(networks.scale(2))
    for version in (1, 2):
        server.cli("deploy", tmp_path / "m.onnx", "--name", "m")
        page.wait_for_text("#plan text", f"m version {version}")
    assert not page.texts("#no-models, #outage")

    server.process.send_signal(signal.SIGSTOP)
    page.wait_for_text("#health", "Unreachable")
    server.process.send_signal(signal.SIGCONT)
    page.wait_for_text("#health", "Ready")
    assert not page.texts("#outage, .stale")
    server.kill()
    page.wait_for_text("#outage", "does not answer. This is the state at")
    assert page.texts(".stale #models a") == ["m"]
    page.photograph("gone")


def test_a_remote_worker_that_goes_away(page, serve, repository, remote_worker):
    networks.store(repository, "m", networks.scale(2))
    worker = remote_worker()
    page.open(serve(repository, "--remote-workers", worker.address))
    assert [row["Where"] for row in page.rows("#workers")] == [worker.address]
    worker.kill()
    page.wait_for_text("#health", "Not ready")
    page.wait_for_text("#workers .state", "unreachable")
    page.wait_for_text("#models .summary", "0 of 1 ready, 1 with errors")
    page.photograph("no-worker")
    page.photograph("no-worker-narrow", 360)


def test_a_failed_reload_is_an_error_and_an_unloaded_model_is_none(page, serve, repository):
    file = networks.store(repository, "spoilt", networks.scale(2))
    networks.store(repository, "resting", networks.scale(2))
    server = serve(repository, "--workers", 1)
    page.open(server)
    server.client.unload_model("resting")
    file.write_bytes(networks.unknown_operator())
    call(server, "/v2/repository/models/spoilt/load", {}).error(501)
    page.wait_for_text("#models .summary", "1 of 2 ready, 1 with errors")
    spoilt, resting = page.rows("#models")
    assert spoilt["State"] == "ready"
    assert "The last reload failed: unsupported operator" in spoilt["Model"]
    assert resting["Model"].split() == ["resting", "unloaded"]


def test_users_text_stays_text_however_long(page, serve, repository):
    ports = [networks.port("x", ["n", 4])], [networks.port("y", ["n", 4])]
    node_name = "</text></svg><script>alert(1)</script>" + "W" * 300
    for name, operator in [(MARKUP, "Softmax"), ("W" * 255, "Softmax"), ("<b>bad", "Frobnicate")]:
        node = helper.make_node(operator, ["x"], ["y"], node_name, axis=0)
        networks.store(repository, name, networks.model([node], *ports))
    (repository / "chain/1").mkdir(parents=True)
    (repository / "chain/config.pbtxt").write_text(
        f"""platform: "ensemble"
        input [{{ name: "x" data_type: TYPE_FP32 dims: [-1, 4] }}]
        output [{{ name: "y" data_type: TYPE_FP32 dims: [-1, 4] }}]
        ensemble_scheduling {{ step {{ model_name: "{"W" * 255}" model_version: -1
          input_map {{ key: "x" value: "x" }} output_map {{ key: "y" value: "y" }} }} }}"""
    )
    page.open(serve(repository, "--workers", 1))
    assert page.texts("#models a") == ["<b>bad", MARKUP, "W" * 255, "chain"]
    assert node_name in page.model("<b>bad")["Model"]
    page.choose("chain")
    assert page.texts("#chosen-note") == ["An ensemble, with the steps: " + "W" * 255]
    page.choose("W" * 255)
    page.wait_for_text("#plan text", "W" * 50)
    page.photograph("long-names")
    for width in (320, 800):
        page.photograph(f"long-names-{width}", width)
    page.choose(MARKUP)
    page.browser.refresh()
    page.wait_for_text("#plan text", f"{MARKUP} version 1")
    page.wait_for_text("#plan text", "</text></svg><script>alert(1)</script>")
    assert page.run("return document.querySelectorAll('main :is(img, b, script)').length") == 0


def test_hundreds_of_models_can_be_filtered(page, serve, repository):
    for number in range(300):
        networks.store(repository, f"model-{number:03}", networks.scale(2))
    page.open(serve(repository, "--workers", 1))
    assert page.texts("#models .summary") == ["300 of 300 ready"]
    page.choose("model-250")
    page.wait_for_text("#plan text", "model-250 version 1")
    page.photograph("many")
    uptime = page.texts("#version")
    wait_for(lambda: page.texts("#version") != uptime)
    assert page.run("return document.querySelector('#models .scroll').scrollTop") > 0
    page.find("#filter").send_keys("L-29")
    assert page.texts("#models a") == [f"model-29{digit}" for digit in range(10)]
    page.find("#filter").send_keys("x")
    assert page.texts("#no-match") and not page.texts("#models a")


def test_asks_for_a_token_and_shows_nothing_without_one(page, serve, repository, tmp_path):
    networks.store(repository, "private", networks.scale(2))
    tokens = tmp_path / "tokens"
    tokens.write_text("first\nsecond\n")
    server = serve(repository, "--workers", 1, "--token-file", tokens)

    def is_signed_out():
        page.wait_for_text("#health", "Token needed")
        return "private" not in page.browser.page_source and not page.run(
            "return sessionStorage.length"
        )

    def sign_in(token):
        page.find("#token").send_keys(token, Keys.ENTER)
        page.wait_for_text("#plan text", "private version 1")

    page.open(server, "Token needed")
    page.find("#token").send_keys("wrong", Keys.ENTER)
    page.wait_for_text("#refusal", "does not know that token")
    page.photograph("token")
    assert is_signed_out()
    sign_in(" first ")
    assert "first" not in page.browser.current_url
    page.browser.refresh()
    page.wait_for_text("#plan text", "private version 1")
    page.find("#forget").click()
    assert is_signed_out()
    sign_in("second")
    tokens.write_text("first\n")
    assert is_signed_out()
