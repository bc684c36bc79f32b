"""PromQL that gives the same figures as the reports.

`increase` will not do. It extrapolates, it misses the first value of a series (a new pipeline's
whole first run), and it loses what was spent while nothing was scraping. These counters come from
a journal and survive restarts, so growth is simply the last value less the last one before.
"""

from dataclasses import dataclass, replace

# How far back to look for the value before. A longer gap in scraping counts a series from zero.
LOOKBACK = "30d"

# In a raw string, a name that is escaped as a regular expression needs no other escaping.
PIPELINE = "pipeline=~`${pipeline:regex}`"
MODEL = "model=~`${model:regex}`"


@dataclass(frozen=True)
class Counter:
    """A counter's series, as narrowed by the dashboard's variables and by `where`."""

    name: str
    matchers: tuple[str, ...]

    def where(self, matcher: str) -> "Counter":
        return replace(self, matchers=(*self.matchers, matcher))

    def growth(self, window: str, by: str = "") -> str:
        series = f"fanout_{self.name}{{{', '.join(self.matchers)}}}"
        now = f"last_over_time({series}[{window}])"
        before = f"last_over_time({series}[{LOOKBACK}] offset {window})"
        if "_usd" not in self.name:
            # The second half is for a series that is new, or lower because its journal is.
            return f"sum by ({by}) (({now} - {before} >= 0) or {now})"
        # Dollars must not fall even if the exporter loses its memory with the journal, and the
        # series starts again: inside the window, where its peak is kept, or just before.
        high, low = (f"{end}_over_time({series}[{window}])" for end in ("max", "min"))
        both = f"({now} + {high} and resets({series}[{window}]) > 0)"
        cases = f"({both} - {before} >= 0) or {both} or ({now} - ({before} <= {low})) or {now}"
        return f"sum by ({by}) ({cases})"


@dataclass(frozen=True)
class Difference:
    """What one counter counts and another does not. Both must have a series for each group."""

    whole: Counter
    part: Counter

    def growth(self, window: str, by: str = "") -> str:
        return f"({self.whole.growth(window, by)} - {self.part.growth(window, by)})"


def of_pipelines(name: str) -> Counter:
    return Counter(name, (PIPELINE,))


def of_models(name: str) -> Counter:
    return Counter(name, (PIPELINE, MODEL))


def now(gauge: str, by: str) -> str:
    return f"sum by ({by}) (fanout_{gauge}{{{PIPELINE}}})"


def ratio(part: Counter, whole: Counter | Difference, window: str, by: str = "") -> str:
    """Zero where there is no such part, and absent where there is no whole."""
    above, below = part.growth(window, by), whole.growth(window, by)
    return f"({above} or 0 * {below}) / ({below} > 0)"


def share(dollars: str, tokens: str) -> str:
    """A share of the bill, or of the tokens where the bill is zero."""
    return f"({dollars}) or ({tokens})"
