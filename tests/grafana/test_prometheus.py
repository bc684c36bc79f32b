"""A real Prometheus scrapes real runs, and answers the dashboard's own queries."""

import contextlib
import itertools
import json
import math
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import pytest
import yaml

from examples.dashboard import minutes, varied_runs
from fanout import Coordinator, Model
from fanout.testing import Provider
from grafana.build import TARGET
from grafana.queries import of_models

pytestmark = pytest.mark.service

CONFIG = Path(__file__).parents[2] / "grafana" / "prometheus"
PANELS = {it["title"]: it for it in json.loads(TARGET.read_text())["panels"] if "targets" in it}
ODD = 'a.b ("x") \\d|\' é/$'
LOOKALIKE = ODD.replace(".", "_")


@dataclass
class Board:
    """The dashboard over a time range, with its variables filled in as Grafana fills them."""

    client: httpx.Client
    start: float
    end: float
    reports: dict
    journal: Path

    def query(self, query, pipeline=None, model=None, *, instant=True):
        span = f"{round(1000 * (self.end - self.start))}ms"
        values = {"$__range": span, "$__interval": "1s", "${window}": span}
        for name, value in (("pipeline", pipeline), ("model", model)):
            escaped = value and re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value)
            values[f"${{{name}:regex}}"] = escaped or "(?s).*"
        query = re.sub("|".join(map(re.escape, values)), lambda found: values[found[0]], query)
        if instant:
            return ask(self.client, "query", query=query, time=self.end)
        start = self.end - math.ceil(self.end - self.start) + 1  # so that the steps end at the end
        return ask(self.client, "query_range", query=query, start=start, end=self.end, step=1)

    def panel(self, title, **variables):
        """A panel of one query, as its values by label."""
        [target] = PANELS[title]["targets"]
        found = self.query(target["expr"], **variables)
        return {next(iter(it["metric"].values()), None): float(it["value"][1]) for it in found}

    def figure(self, title, **variables):
        return self.panel(title, **variables)[None]


def ask(client, path, **fields):
    answer = client.post(f"/api/v1/{path}", data=fields).json()
    assert answer["status"] == "success", answer
    return answer["data"]["result"]


def wait_for(client, query):
    for _ in range(600):
        with contextlib.suppress(httpx.TransportError, json.JSONDecodeError):
            if found := ask(client, "query", query=query):
                return found
        time.sleep(0.1)
    pytest.fail(f"never true: {query}")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def prometheus(folder, address, exporter):
    """With the project's own configuration, but quicker, and on free ports."""
    config = yaml.safe_load((CONFIG / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(CONFIG / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [exporter]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return running(
        *("prometheus", "--log.level=warn", f"--web.listen-address={address}"),
        *(f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'data'}"),
    )


def one_run(journal, pipeline, documents, **options):
    with Provider() as provider:
        model = Model("demo-small", base_url=provider.url, price="1,2", context_window=32_000)
        coordinator = Coordinator(model, budget="1", journal=journal, pipeline=pipeline)
        return coordinator.run_sync("What was decided?", documents=minutes(documents), **options)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """One run comes before the range. The range begins while the exporter is down, and most of its
    pipelines and models, and the first overrun, are first seen when the exporter is back."""
    folder = tmp_path_factory.mktemp("prometheus")
    journal, exporter, address = folder / "journal.db", free_address(), free_address()
    serve = (sys.executable, "-m", "fanout", "metrics", "--serve", exporter, "--journal", journal)
    with (
        prometheus(folder, address, exporter),
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client,
    ):
        one_run(journal, "demo-nightly", 5)
        with running(*serve):
            wait_for(client, "fanout_cost_usd_total")
        wait_for(client, "up == 0")
        time.sleep(1.1)  # more than a step
        start = time.time()
        reports = {report.run: report for report in varied_runs(journal)}
        with running(*serve):
            reports |= {
                name: one_run(journal, name, n) for n, name in enumerate((ODD, LOOKALIKE), 2)
            }
            # The range ends on a scrape that has them all: a later one might time out.
            all_ended = f"sum(fanout_runs{{status!='running'}}) == {len(reports) + 1}"
            [scraped] = wait_for(client, f"max(timestamp(fanout_runs)) and {all_ended}")
            yield Board(client, start, float(scraped["value"][1]), reports, journal)


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], cwd=CONFIG, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_promtool_passes_the_configuration_and_the_metrics(journal, fanout):
    promtool("check", "config", "prometheus.yml")
    list(varied_runs(journal))
    promtool("check", "metrics", input=fanout("metrics", check=True).stdout.encode())


def test_each_alert_is_seen_to_fire_and_not_to():
    promtool("test", "rules", "rules_test.yml")
    [group] = yaml.safe_load((CONFIG / "rules.yml").read_text())["groups"]
    tests = yaml.safe_load((CONFIG / "rules_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    assert {(case["alertname"], bool(case["exp_alerts"])) for case in cases} == {
        (rule["alert"], fires) for rule in group["rules"] if "alert" in rule for fires in (0, 1)
    }


@pytest.mark.parametrize("title", PANELS)
def test_every_query_returns_numbers(board, title):
    for target in PANELS[title]["targets"]:
        found = board.query(target["expr"], instant=target["instant"])
        points = [point for series in found for point in series.get("values") or [series["value"]]]
        assert points
        assert all(0 <= float(value) < math.inf for _, value in points)


def test_the_spend_and_the_shares_are_the_reports(board):
    bills = [report.cost for report in board.reports.values() if report.cost.unit == "usd"]

    def total(part):
        return float(sum(getattr(bill, part) for bill in bills))

    exactly = {"rel": 1e-9}
    assert board.figure("Spend") == pytest.approx(total("total"), **exactly)
    assert board.figure("Uncertain spend") == pytest.approx(total("uncertain"), **exactly)
    for title, part in (("Coordination share", "coordination"), ("Wasted share", "wasted")):
        assert board.figure(title) == pytest.approx(total(part) / total("total"), **exactly)
    [wordy] = (bill for bill in bills if bill.overrun)  # its model passes the cap on every call
    assert board.figure("Overruns") == wordy.calls
    for title in ("Spend by pipeline", "Spend by model", "Spend by role"):
        assert sum(board.panel(title).values()) == pytest.approx(total("total"), **exactly)
    steps = board.query(PANELS["Spend over time"]["targets"][0]["expr"], instant=False)
    stacked = sum(float(value) for series in steps for _, value in series["values"])
    assert stacked == pytest.approx(total("total"), **exactly)


def test_calls_per_task_leaves_out_the_tasks_that_were_reused(board):
    [report] = (it for it in board.reports.values() if any(task.reused_from for task in it.tasks))
    [pipeline] = (name for name, share in board.panel("Tasks reused").items() if share)
    tasks = sum(board.panel("Workers by verdict", pipeline=pipeline).values())
    reused = sum(task.reused_from is not None for task in report.tasks)
    calls = of_models("calls_total").where('model!="tool"').growth("$__range")
    [made] = board.query(calls, pipeline=pipeline)
    each = float(made["value"][1]) / (tasks - reused)
    assert board.panel("Calls per task")[pipeline] == pytest.approx(each)


def test_a_free_model_has_a_share_in_tokens(board):
    [report] = (report for report in board.reports.values() if report.model == "demo-free")
    share = pytest.approx(report.coordination_share)
    assert board.figure("Coordination share", model="demo-free") == share
    assert board.panel("Coordination share by pipeline")["demo-local"] == share
    assert board.figure("Tokens", pipeline="demo-local") == report.cost.total


def test_an_odd_name_chooses_itself_alone(board):
    report = board.reports[ODD]
    spent = board.panel("Spend by pipeline", pipeline=ODD)
    assert spent == {ODD: pytest.approx(float(report.cost.total))}
    share = board.figure("Coordination share", pipeline=ODD)
    assert share == pytest.approx(report.coordination_share)


def firing(board, alert):
    found = wait_for(board.client, f"ALERTS{{alertstate='firing', alertname='Fanout{alert}'}}")
    return [each["metric"] for each in found]


def test_the_first_overrun_raises_its_alert(board):
    assert [alert["pipeline"] for alert in firing(board, "Overrun")] == ["demo-digest"]


def test_a_last_run_that_is_not_complete_shows_and_raises_its_alert(board):
    last = {run.pipeline: run.status for run in reversed(Coordinator(journal=board.journal).runs())}
    unfinished = {name: last[name] for name in last if last[name] in ("partial", "failed")}
    assert {it["pipeline"]: it["status"] for it in firing(board, "LastRunUnfinished")} == unfinished
    assert {name for name, it in board.panel("Last run left unfinished").items() if it} == {
        *unfinished
    }


def test_an_account_shows_and_raises_its_alert_before_it_is_gone(board):
    coordinator = Coordinator(journal=board.journal)
    account = coordinator.account("research")
    assert board.panel("Left in each account") == {"research": float(account.remaining)}
    used = pytest.approx(float(account.spent / account.budget))
    assert board.panel("Account budgets used") == {"research": used}
    assert not ask(board.client, "query", query="ALERTS{alertname='FanoutAccountLow'}")
    assert coordinator.account("research", budget=account.spent * 6 / 5).remaining > 0
    assert [alert["account"] for alert in firing(board, "AccountLow")] == ["research"]


def test_a_running_run_shows_its_budget_and_what_is_left(board):
    budget, left = (it["expr"] for it in PANELS["Dollars of running runs"]["targets"])
    seen = []

    def merge(results, ctx):
        wait_for(board.client, "fanout_tasks_total{pipeline='live', verdict='trusted'} == 2")
        now = replace(board, end=time.time())
        seen.extend(float(now.query(it, pipeline="live")[0]["value"][1]) for it in (budget, left))
        return "Merged."

    report = one_run(board.journal, "live", 2, merge=merge)
    assert seen == [1, pytest.approx(1 - float(report.cost.total))]


@pytest.mark.parametrize("memory", ["kept", "lost"])
def test_spend_never_falls_when_the_journal_is_replaced(tmp_path, memory):
    journal, exporter, address = tmp_path / "own" / "journal.db", free_address(), free_address()
    serve = (sys.executable, "-m", "fanout", "metrics", "--serve", exporter, "--journal", journal)
    spent, shown, start = [], [], time.time()
    with (
        prometheus(tmp_path, address, exporter),
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client,
    ):
        for sizes in ((6,), (2, 12)):
            with running(*serve):
                for size in sizes:
                    spent.append(float(one_run(journal, "p", size).cost.total))
                    wait_for(client, f"timestamp(fanout_runs) > {time.time()}")
                    shown.append(Board(client, start, time.time(), {}, journal).figure("Spend"))
            journal.unlink() if memory == "kept" else shutil.rmtree(journal.parent)
    assert shown == sorted(set(shown))
    exact = 3 if memory == "kept" else 2  # it is too high once the new journal passes the old
    assert shown[:exact] == pytest.approx(list(itertools.accumulate(spent))[:exact])
