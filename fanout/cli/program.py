"""The program: choosing a command, and turning how it ends into an exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import fanout
from fanout.records.errors import FanoutError, InputError, JournalError
from fanout.records.spelling import in_a_shell
from fanout.records.text import line

COMMANDS = {
    "run": "answer a goal, under a budget",
    "ask": "answer another question from what a run found",
    "plan": "show a run's tasks, shares and cost; spends nothing",
    "resume": "carry a run on, top it up, or retry what it excluded",
    "stop": "stop a run, and let its calls in flight finish, or cancel its batches",
    "rerun": "do a run's job again on its files as they are now, reusing its results",
    "runs": "list runs",
    "show": "print a run's report, or export it",
    "approve": "let one waiting tool call run",
    "deny": "refuse one waiting tool call",
    "resolve": "say whether a call in doubt happened",
    "delete": "delete runs from the journal",
    "account": "set a budget that many runs share, or list them",
    "spend": "total the spend by pipeline, model or tag",
    "metrics": "print, write or serve Prometheus metrics",
    "bench": "load-test an endpoint with real fan-outs",
}
_EPILOG = """\
for example:
  fanout run "What was decided?" notes/ --model gpt-6-luna --budget 0.50

exit status: 0 complete, 1 failed, 2 wrong usage or input (nothing spent), 3 partial,
4 waiting for a person, 5 a batch is out, 130 interrupted.
`fanout COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    _prepare_process()
    try:
        with in_a_shell():
            status = _dispatch(words)
        sys.stdout.flush()
    except FanoutError as error:
        print(f"fanout: {line(str(error))}", file=sys.stderr)
        refused = isinstance(error, JournalError) and not error.mid_run
        return 2 if refused or isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _dispatch(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        return _without_a_command(words)
    name = words[0]
    parser = _Parser(prog=f"fanout {name}", description=COMMANDS[name], allow_abbrev=False)
    command = importlib.import_module(f"fanout.cli.{name}")
    command.add_arguments(parser)
    parser.usage = _usage(parser)
    return int(command.main(parser.parse_intermixed_args(words[1:])))


def _usage(parser: argparse.ArgumentParser) -> str:
    """One line. argparse's own spells out every option, and would fill the first screen."""
    forms: dict[object, str] = {None: "{}", "?": "[{}]", "*": "[{}...]"}
    given = (each for each in parser._actions if not each.option_strings)
    names = (forms[each.nargs].format(each.metavar) for each in given)
    return " ".join([parser.prog, *names, "[options]"])


def _without_a_command(words: list[str]) -> int:
    listed = "\n".join(f"  {name:<9}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog="fanout",
        usage="fanout COMMAND [options]",
        description=f"{fanout.__doc__}\n\ncommands:\n{listed}",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    if words and not words[0].startswith("-"):
        parser.error(f"there is no command {words[0]!r}")
    if parser.parse_args(words).version:
        from importlib.metadata import version

        print(f"fanout {version('fanout-llm')}")
        return 0
    parser.print_help(sys.stderr)
    return 2


def _prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # an answer that is paid for must print somehow
            stream.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _as_interrupt)
        # Under nohup a hangup is ignored, and must stay so.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, _as_interrupt)


def _as_interrupt(number: int, frame: object) -> None:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        raise KeyboardInterrupt
    handler(signal.SIGINT, None)
