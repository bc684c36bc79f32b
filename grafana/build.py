"""The dashboard. `python -m grafana.build` writes it to dashboards/fanout.json."""

from collections.abc import Iterator
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from grafana.panels import SOURCE, Panel, bars, figure, lines, ranking
from grafana.queries import PIPELINE, Difference, now, of_models, of_pipelines, ratio, share

TARGET = Path(__file__).parent / "dashboards" / "fanout.json"

RANGE, STEP, DAY, WINDOW = "$__range", "$__interval", "1d", "${window}"
WINDOWS = ("5m", "1h", "6h", DAY, "7d", "30d")
USD, SHARE, COUNT, SECONDS = "currencyUSD", "percentunit", "short", "s"
ALL_MODELS = "It covers all models, whichever are chosen."

COST, TOKENS, CALLS = map(of_models, ("cost_usd_total", "tokens_total", "calls_total"))
TASKS, RUNS = of_pipelines("tasks_total"), of_pipelines("runs_started_total")
WASTED_USD, WASTED_TOKENS = of_pipelines("wasted_usd_total"), of_pipelines("wasted_tokens_total")
# To set against counters that have no model.
WHOLE_COST, WHOLE_TOKENS = of_pipelines("cost_usd_total"), of_pipelines("tokens_total")


def coordination(window: str, by: str = "") -> str:
    return share(*(ratio(it.where('role!="work"'), it, window, by) for it in (COST, TOKENS)))


def overview() -> Iterator[Panel]:
    yield figure(
        "Coordination share",
        SHARE,
        coordination(RANGE),
        "Planning, checking and merging as a part of the whole bill over the time range. "
        "Where the bill is zero, it is counted in tokens.",
        warn_above=0.5,
    )
    yield figure("Spend", USD, COST.growth(RANGE), "Uncertain spend is included.")
    yield figure("Tokens", COUNT, TOKENS.growth(RANGE), "What free models spend.")
    wasted = share(ratio(WASTED_USD, WHOLE_COST, RANGE), ratio(WASTED_TOKENS, WHOLE_TOKENS, RANGE))
    text = f"Untrusted workers, and calls that gave nothing. {ALL_MODELS}"
    yield figure("Wasted share", SHARE, wasted, text)
    text = "Booked for calls whose bill never came. The provider may have billed less."
    yield figure("Uncertain spend", USD, of_models("uncertain_usd_total").growth(RANGE), text)
    overruns = of_pipelines("overruns_total").growth(RANGE)
    text = f"Calls billed above what was held for them. {ALL_MODELS}"
    yield figure("Overruns", COUNT, overruns, text, warn_above=0)
    yield ranking("Coordination share by pipeline", SHARE, coordination(RANGE, "pipeline"))
    yield lines("Coordination share, over a day", SHARE, coordination(DAY, "pipeline"))
    in_tokens = ratio(TOKENS.where('role!="work"'), TOKENS, RANGE, "pipeline")
    yield ranking("Coordination share in tokens", SHARE, in_tokens)


def spend() -> Iterator[Panel]:
    for name, unit, counter in (("Spend", USD, COST), ("Tokens", COUNT, TOKENS)):
        for by in ("pipeline", "model", "role"):
            yield ranking(f"{name} by {by}", unit, counter.growth(RANGE, by))
    yield bars("Spend over time", USD, COST.growth(STEP, "pipeline"))
    yield bars("Spend over time, by model", USD, COST.growth(STEP, "model"))
    yield bars("Tokens over time, by kind", COUNT, TOKENS.growth(STEP, "kind"))


def waste() -> Iterator[Panel]:
    for name, unit, counter in (("spend", USD, WASTED_USD), ("tokens", COUNT, WASTED_TOKENS)):
        query = f"{counter.growth(RANGE, 'reason')} > 0"
        yield ranking(f"Wasted {name} by reason", unit, query, ALL_MODELS)
    yield ranking("Workers by verdict", COUNT, f"{TASKS.growth(RANGE, 'verdict')} > 0", ALL_MODELS)
    workers = {
        "trusted": TASKS.where('verdict="trusted"').growth(STEP),
        "untrusted": TASKS.where('verdict!="trusted"').growth(STEP),
    }
    yield bars("Trusted and untrusted workers", COUNT, workers, ALL_MODELS).span(12)
    untrusted = ratio(TASKS.where('verdict!="trusted"'), TASKS, DAY, "pipeline")
    yield lines("Untrusted share of workers, over a day", SHARE, untrusted, ALL_MODELS).span(12)


def budgets() -> Iterator[Panel]:
    text = f"Spent out of budgets in the time range, against budgets given in it. {ALL_MODELS}"
    for name, unit in (("Dollar", "usd"), ("Token", "tokens")):
        used, granted = (of_pipelines(f"budget_{it}_{unit}_total") for it in ("used", "granted"))
        yield ranking(f"{name} budgets used", SHARE, ratio(used, granted, RANGE, "pipeline"), text)
    runs = now("runs", "status")
    yield ranking("Runs in the journal now", COUNT, runs, ALL_MODELS)
    for name, unit, kind in (("Dollars", USD, "usd"), ("Tokens", COUNT, "tokens")):
        running = {
            f"{{{{pipeline}}}} {it}": now(f"running_{it}_{kind}", "pipeline")
            for it in ("budget", "remaining")
        }
        yield lines(f"{name} of running runs", unit, running, ALL_MODELS)
    last = f'sum by (pipeline) (fanout_last_run{{{PIPELINE}, status!="complete"}})'
    text = f"It is 1 while a pipeline's last finished run is partial or failed. {ALL_MODELS}"
    yield lines("Last run left unfinished", COUNT, last, text)


def accounts() -> Iterator[Panel]:
    text = "In each account's present day, month or all time, over all pipelines and models."
    budget, spent, left = (
        f"sum by (account) (fanout_account_{name}_usd)" for name in ("budget", "spent", "remaining")
    )
    yield ranking("Account budgets used", SHARE, f"{spent} / ({budget} > 0)", text)
    yield ranking("Left in each account", USD, left, text)
    both = {"{{account}} spent": spent, "{{account}} budget": budget}
    yield lines("Accounts over time", USD, both, text)


def health() -> Iterator[Panel]:
    buckets = of_models("call_duration_seconds_bucket").growth(STEP, "model, le")
    latency = {
        f"{{{{model}}}} {name}": f"histogram_quantile({quantile}, {buckets}) >= 0"
        for name, quantile in (("median", 0.5), ("95th percentile", 0.95))
    }
    yield lines("Latency", SECONDS, latency)
    errors = CALLS.where('outcome!~"ok|paused"').growth(STEP, "outcome")
    yield bars("Errors and cut replies", COUNT, errors)
    again = {name: of_models(f"{name}_total").growth(STEP) for name in ("retries", "continuations")}
    yield bars("Retries and continuations", COUNT, again)
    in_flight = now("calls_in_flight", "pipeline")
    yield lines("Calls in flight", COUNT, in_flight, ALL_MODELS).span(12)
    waiting = now("pending_calls", "state")
    yield lines("Calls waiting for a person", COUNT, waiting, ALL_MODELS).span(12)


def causes() -> Iterator[Panel]:
    """Spend for each run, then its factors. The one that moved with it is the cause."""
    calls = CALLS.where('model!="tool"')
    answered = calls.where('outcome=~"ok|cut|empty|refused|unknown_ending"')
    read = TOKENS.where('kind=~"input|cached|cache_write"')
    written = TOKENS.where('kind=~"output|reasoning"')
    reused = of_pipelines("tasks_reused_total")
    worked = Difference(TASKS, reused)
    for title, unit, part, whole, meaning in (
        ("Spend per run", USD, COST, RUNS, "if this is flat, there were more runs"),
        ("Tasks per run", COUNT, TASKS, RUNS, "more documents, or larger plans"),
        ("Tasks reused", SHARE, reused, TASKS, "a fall costs more"),
        ("Calls per task", COUNT, calls, worked, "more steps or merging for each one not reused"),
        ("Input tokens per reply", COUNT, read, answered, "longer documents or histories"),
        ("Output tokens per reply", COUNT, written, answered, "longer replies or reasoning"),
        ("Retries per call", SHARE, of_models("retries_total"), calls, "a failing provider"),
        ("Input cached", SHARE, TOKENS.where('kind="cached"'), read, "a fall costs more"),
    ):
        text = f"Over the window before each point: {meaning}."
        yield lines(title, unit, ratio(part, whole, WINDOW, "pipeline"), text)
    price = ratio(COST.where('model!="tool"'), TOKENS, WINDOW, "pipeline, model")
    text = "Over the window before each point: another model, or another price."
    yield lines("Price of a million tokens", USD, f"1e6 * {price}", text)


def choice(label: str, metric: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({metric}, {label})")
        .regex("/^[^`]*$/")  # a backtick would end the raw string; such a name is only in All
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value("(?s).*")
        .current(VariableOption(text="All", value="$__all"))
    )


def window() -> dashboard.CustomVariable:
    return (
        dashboard.CustomVariable("window")
        .label("Window")
        .description('How far each point of "Why did it get dearer?" looks back.')
        .values(",".join(WINDOWS))
        .options([VariableOption(text=it, value=it, selected=it == DAY) for it in WINDOWS])
        .current(VariableOption(text=DAY, value=DAY))
    )


def build() -> str:
    """In the classic schema, not the SDK's newer one, so that older Grafanas can load it."""
    board = (
        dashboard.Dashboard("fanout: where the money goes")
        .uid("fanout")
        .tags(["fanout"])
        .time("now-24h", "now")
        .timezone("utc")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(choice("pipeline", "fanout_runs_started_total"))
        .with_variable(choice("model", "fanout_cost_usd_total"))
        .with_variable(window())
    )
    number = 0
    for title, panels in {
        "Coordination": overview(),
        "Spend": spend(),
        "Waste and trust": waste(),
        "Budgets": budgets(),
        "Accounts": accounts(),
        "Latency and errors": health(),
        "Why did it get dearer?": causes(),
    }.items():
        board.with_row(dashboard.Row(title).id(number := number + 1))
        for panel in panels:
            board.with_panel(panel.id(number := number + 1))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build())
