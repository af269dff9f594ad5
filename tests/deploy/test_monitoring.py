"""deploy/monitoring. tests/slow/test_compose_tools.py runs its queries in a real Prometheus."""

import re
import subprocess
from pathlib import Path

import networks
import numpy as np
import yaml
from harness import ROOT, TIMEOUT
from monitoring import ALERTS, PANEL_QUERIES, VARIABLES

RULE_TESTS = Path(__file__).with_name("alerts_test.yml")


def test_the_rules_pass_their_unit_tests():
    subprocess.run(["promtool", "test", "rules", RULE_TESTS], check=True, timeout=TIMEOUT)


def test_each_alert_is_tested_both_firing_and_silent():
    groups = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    cases = [case for group in groups for case in group["alert_rule_test"]]
    seen = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert seen == {(name, fires) for name in ALERTS for fires in [False, True]}


def test_each_alert_has_its_runbook():
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/operations.md#{name.lower()}"
    headings = re.findall(r"(?m)^### (Sennit\w+)$", (ROOT / "docs/operations.md").read_text())
    assert headings == list(ALERTS)


def test_every_query_names_metrics_and_labels_that_a_server_has(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    networks.store(repository, "broken", networks.unknown_operator())
    server = serve(repository, "--workers", 1)
    server.infer("m", x=np.ones((1, 4), np.float32))
    series = [*server.metrics(), "up"]
    queries = [*PANEL_QUERIES, *(rule["expr"] for rule in ALERTS.values())]
    for query in queries + [variable["query"] for variable in VARIABLES.values()]:
        selectors = re.findall(r"\b(up\b|nv_\w+|sennit_\w+)(\{.*?\})?", query)
        assert selectors, query
        for name, matchers in selectors:
            # Prometheus adds `job`.
            wanted = re.findall(r'\b(?!job=)\w+="\w+"', matchers)
            named = [text for text in series if text.partition("{")[0] == name]
            assert any(all(label in text for label in wanted) for text in named), query
