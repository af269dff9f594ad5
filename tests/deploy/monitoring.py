"""The queries in deploy/monitoring."""

import json

from containers import DEPLOY, load

ALERTS = {
    rule["alert"]: rule
    for group in load("monitoring/alerts.yml")["groups"]
    for rule in group["rules"]
}
DASHBOARD = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
VARIABLES = {v["name"]: v for v in DASHBOARD["templating"]["list"] if v["type"] == "query"}
