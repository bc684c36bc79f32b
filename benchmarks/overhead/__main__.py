"""Run the same job through fanout and its peers, and compare what each costs the client.

The peers need an environment of their own:

    uv venv .peers
    uv pip install -p .peers --compile-bytecode -r benchmarks/overhead/requirements.txt
    python -m benchmarks.overhead --peers .peers --out results

Without --peers, only fanout, gather and the floor run. The status is 1 if a trial gave no
figure; a missed target is a result, and not a failure.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from benchmarks.overhead.contestants import CONTESTANTS
from benchmarks.overhead.results import Results, machine
from benchmarks.overhead.schedule import FIGURES, schedule
from benchmarks.overhead.tables import markdown
from benchmarks.overhead.trials import Trials, Void


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parse(arguments)
    figures = {name: FIGURES[name].shrunk(args.shrink) for name in args.figures}
    settings = {name: figure.settings for name, figure in figures.items()}
    results = Results(_command(args), machine(args.scratch), settings, full_size=args.shrink == 1)
    trials = Trials(args.peers, args.scratch)
    order = list(schedule(args.figures, args.contestants, args.repeats, args.slow_repeats))
    try:
        for number, (name, entrant) in enumerate(order, 1):
            began = time.monotonic()
            try:
                got = getattr(trials, figures[name].trial)(entrant, **settings[name])
            except Void as error:
                got = {"void": str(error)}
            results.trials.append({"figure": name, "entrant": entrant} | got)
            said = f"{got['cpu_us']:,.0f} µs a call" if "cpu_us" in got else got.get("void", "done")
            took = f"{time.monotonic() - began:.0f} s"
            print(f"[{number}/{len(order)}] {name}, {entrant}: {said} ({took})", file=sys.stderr)
    finally:  # minutes of figures should outlive an interruption
        _deliver(results, args.out)
    return int(any("void" in trial for trial in results.trials))


def _deliver(results: Results, folder: Path | None) -> None:
    print(markdown(results), end="")
    if folder is not None:
        (folder / "overhead.md").write_text(markdown(results), encoding="utf-8")
        (folder / "overhead.json").write_text(json.dumps(results.to_json(), indent=1) + "\n")
        from benchmarks.overhead.plot import draw

        draw(results, folder / "overhead.svg")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.overhead",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--peers", metavar="FOLDER", type=_python_in, help="the peers' virtual environment")
    add("--out", metavar="FOLDER", type=Path, help="write overhead.md, .json and .svg here")
    for flag, known in (("--figures", FIGURES), ("--contestants", CONTESTANTS)):
        add(flag, metavar="A,B", type=_some_of(known), help=f"some of: {', '.join(known)}")
    add("--repeats", metavar="N", type=_count, default=3, help="of each timed trial (3)")
    add("--slow-repeats", metavar="N", type=_count, default=1, help="of peers' large job (1)")
    add("--shrink", metavar="N", type=_count, default=1, help="run with N times fewer workers")
    add("--scratch", metavar="FOLDER", type=Path, help="for journals, if /tmp is not on a disk")
    args = parser.parse_args(arguments)
    able = [name for name, each in CONTESTANTS.items() if args.peers or not each.peer]
    if unable := set(args.contestants or ()) - set(able):
        parser.error(f"{min(unable)} needs the peers' environment; give --peers")
    args.figures, args.contestants = args.figures or list(FIGURES), args.contestants or able
    for folder in filter(None, (args.out, args.scratch)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"{folder} cannot be made ({error.strerror}); choose another folder")
    args.scratch = args.scratch and args.scratch.resolve()
    return args


def _command(args: argparse.Namespace) -> str:
    """The command that repeats this run, without this machine's paths."""
    words = ["python -m benchmarks.overhead", *["--peers .peers"] * bool(args.peers)]
    for name, everything in (("figures", FIGURES), ("contestants", CONTESTANTS)):
        if (chosen := getattr(args, name)) != list(everything):
            words.append(f"--{name} {','.join(chosen)}")
    for name, usual in (("repeats", 3), ("slow_repeats", 1), ("shrink", 1)):
        if getattr(args, name) != usual:
            words.append(f"--{name.replace('_', '-')} {getattr(args, name)}")
    return " ".join(words)


def _python_in(folder: str) -> Path:
    python = Path(folder, "bin", "python").absolute()
    if not python.exists():
        raise argparse.ArgumentTypeError(f"{folder} is not a virtual environment; see --help")
    return python


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        if strangers := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{min(strangers)!r} is not in {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return read


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above zero")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
