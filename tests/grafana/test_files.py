import json
import re
from pathlib import Path

import yaml

from examples.dashboard import varied_runs
from fanout.views.metrics import Metrics
from grafana.build import TARGET, build

FOLDER = Path(__file__).parents[2] / "grafana"


def read(name):
    return yaml.safe_load((FOLDER / name).read_text())


def test_the_committed_dashboard_is_current():
    assert TARGET.read_text() == build(), "run `python -m grafana.build`"


def test_it_leads_with_the_share_and_every_panel_has_a_unit_and_obeys_the_variables():
    board = json.loads(TARGET.read_text())
    panels = [panel for panel in board["panels"] if panel["type"] != "row"]
    assert panels[0]["title"] == "Coordination share"
    variables = [it["name"] for it in board["templating"]["list"]]
    assert variables == ["datasource", "pipeline", "model", "window"]
    for panel in panels:
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        for query in (target["expr"] for target in panel["targets"]):
            chosen = query.count("{pipeline=~`${pipeline:regex}`")
            assert query.count("fanout_") == chosen + query.count("fanout_account_") > 0


def test_the_causes_look_back_over_the_chosen_window():
    panels = json.loads(TARGET.read_text())["panels"]
    row = [panel["title"] for panel in panels].index("Why did it get dearer?")
    queries = [target["expr"] for panel in panels[row + 1 :] for target in panel["targets"]]
    assert set(re.findall(r"offset (.*?)\)", "".join(queries))) == {"${window}"}


def test_the_example_gives_every_metric_that_the_dashboard_and_the_rules_use(journal):
    statuses = {report.status for report in varied_runs(journal)}
    assert statuses == {"complete", "partial", "waiting"}
    families = Metrics(journal).collect()
    given = {sample.name for family in families for sample in family.samples if sample.value}
    text = TARGET.read_text() + (FOLDER / "prometheus/rules.yml").read_text()
    used = set(re.findall(r"(?<!:)fanout_\w+", text))
    assert used <= {sample.name for family in families for sample in family.samples}
    assert all(re.search("in_flight|running", name) for name in used - given)


def test_the_services_listen_on_loopback_and_find_each_other():
    services = read("compose.yml")["services"]
    [job] = read("prometheus/prometheus.yml")["scrape_configs"]
    [source] = read("provisioning/datasources/prometheus.yml")["datasources"]
    [dashboards] = read("provisioning/dashboards/fanout.yml")["providers"]
    [exporter], prometheus = job["static_configs"][0]["targets"], source["url"].split("//")[1]
    assert exporter in services["exporter"]["command"]
    assert f"--web.listen-address={prometheus}" in services["prometheus"]["command"]
    hosts = {exporter.split(":")[0], prometheus.split(":")[0]}
    assert hosts | {services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"]} == {"127.0.0.1"}
    assert f"./dashboards:{dashboards['options']['path']}:ro" in services["grafana"]["volumes"]
    assert "--storage.tsdb.retention.time=2y" in services["prometheus"]["command"]
