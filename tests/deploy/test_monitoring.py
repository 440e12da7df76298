"""The alert rules and the dashboard, against promtool and what a real server reports."""

import json
import re
import shutil
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import API_KEY, ROOT, missing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="some metrics need workers")

DEPLOY = ROOT / "deploy"
CASES = ROOT / "tests/deploy/alerts.test.yml"
RULES = (DEPLOY / "alerts.yml").read_text()
SELECTOR = re.compile(r"\b((?:rankwire|process)_\w+)(?:\{([^}]*)\})?")


def promtool(*args):
    if not shutil.which("promtool"):
        missing("promtool")
    done = subprocess.run(["promtool", *args], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def served_by(site):
    """Return the samples of a server that has seen a write, a read and its limits."""
    site.configure("[boards.b]\n[limits]\nconnections = 2\n[server]\nworkers = 2\n").start()
    with httpx.Client(base_url=site.url, headers={"authorization": f"Bearer {API_KEY}"}) as http:
        http.post("/v1/submit", json={"board": "b", "player": "a", "score": 1}).raise_for_status()
        http.post("/v1/top", json={"board": "b"}).raise_for_status()
        while httpx.get(f"{site.url}/healthz").is_success:  # until it meets the full worker
            pass
        text = http.get("/metrics").text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def check_names(text, samples):
    """Each selector must match a sample, apart from the labels that Prometheus adds."""
    for name, matchers in SELECTOR.findall(text):
        wanted = re.findall(r'\b(?!job|instance)(\w+)=~?"([^"]*)"', matchers)
        assert any(
            sample.name == name
            and all(sample.labels.get(label) in values.split("|") for label, values in wanted)
            for sample in samples
        ), (name, matchers)


def check_queries(samples, folder):
    """Let each served series grow, and require a result of each of the dashboard's queries."""
    panels = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert len(queries) > 25
    check_names("\n".join(queries), samples)
    variables = {"$job": "rankwire", "$instance": ".*", "$__rate_interval": "5m"}
    series = [
        {
            "series": f'{each.name}{{job="rankwire",instance="a",'
            + ",".join(f'{label}="{value}"' for label, value in each.labels.items())
            + "}",
            "values": "1+1x5",
        }
        for each in samples
    ]
    cases = [
        {
            "expr": "count({}) > bool 0".format(re.sub(r"\$\w+", lambda m: variables[m[0]], query)),
            "eval_time": "5m",
            "exp_samples": [{"labels": "{}", "value": 1}],
        }
        for query in queries
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (path := folder / "queries.yml").write_text(json.dumps({"tests": [test]}))
    promtool("test", "rules", path)


def test_each_alert_fires_when_it_should():
    tested = re.findall(r"- alertname: (\w+)", CASES.read_text())
    assert tested == re.findall(r"- alert: (\w+)", RULES)
    promtool("test", "rules", CASES)
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus.yml")


def test_git_ignores_the_root_key_that_prometheus_reads():
    key_file = re.search(r"credentials_file: (\S+)", (DEPLOY / "prometheus.yml").read_text())[1]
    assert key_file in (ROOT / ".gitignore").read_text().splitlines()


def test_the_rules_the_dashboard_and_the_manual_use_what_the_server_reports(site, tmp_path):
    samples = served_by(site)
    check_names(RULES, samples)
    check_queries(samples, tmp_path)
    manual = (ROOT / "docs/monitoring.md").read_text("utf-8")
    for name in {each.name for each in samples if each.name.startswith("rankwire_")}:
        name = re.sub("^rankwire_|_(bucket|count|sum|created)$", "", name)
        assert re.search(f"`{name}[`{{]", manual), name
    for alert in re.findall(r"- alert: (\w+)", RULES):
        assert f"`{alert}`" in manual
