"""Runs the benchmarks, and prints a Markdown table."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

import click

from benchmarks.cases import CASES, Case
from benchmarks.startup import startup_times
from benchmarks.timing import Sample, measure
from benchmarks.workloads import Bench, Installed
from sandbox import Sandbox

# A peer that takes this long is waiting on a rate limit, which another run would only repeat.
_SLOW = 20.0
_QUIET = 2.0
_GOAL_ROUND_TRIP = 30


@contextmanager
def _installed(case: Case, tool: str, scale: float) -> Iterator[tuple[Bench, Installed]]:
    with Sandbox(audit=False) as sandbox, ExitStack() as running:
        bench = Bench(sandbox, tool, round(case.size * scale), running)
        installed = case.install(bench)
        time.sleep(_QUIET)
        yield bench, installed


def _results(
    case: Case, tools: list[str], round_trips: tuple[int, ...], runs: int, scale: float
) -> Iterator[tuple[int, str, Sample]]:
    with ExitStack() as stack:
        shared = stack.enter_context(_installed(case, "", scale)) if case.read_only else None
        for round_trip in round_trips:
            for tool in tools:
                samples: list[Sample] = []
                while len(samples) < runs and all(s.seconds < _SLOW for s in samples):
                    with ExitStack() as fresh:
                        bench, installed = shared or fresh.enter_context(
                            _installed(case, tool, scale)
                        )
                        bench.tool = tool
                        commands = partial(installed.commands_for, bench)
                        samples.append(
                            measure(bench.sandbox, round_trip / 1000, commands, installed.is_done)
                        )
                yield (
                    round_trip,
                    tool,
                    Sample(
                        median(s.seconds for s in samples),
                        max(s.megabytes for s in samples),
                        round(median(s.requests for s in samples)),
                        all(s.finished for s in samples),
                    ),
                )


def _row(*cells: object) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*(case.name for case in CASES), "startup"]))
@click.option("--tool", "only", multiple=True, help="Run only these tools.")
@click.option("--rtt", "round_trips", multiple=True, type=int, default=(30, 0), help="In ms.")
@click.option("--runs", default=3)
@click.option("--scale", default=1.0, help="Multiplies the size of each workload.")
def main(
    names: tuple[str, ...],
    only: tuple[str, ...],
    round_trips: tuple[int, ...],
    runs: int,
    scale: float,
) -> None:
    verdicts = []
    _row("Workload", "Round trip", "Tool", "Seconds", "× teardown", "Peak MB", "Requests")
    _row(*["---"] * 7)
    for case in (case for case in CASES if case.name in names or not names):
        tools = [tool for tool in case.tools if tool in only or not only]
        times: dict[tuple[int, str], float] = {}
        for round_trip, tool, sample in (
            _results(case, tools, round_trips, runs, scale) if tools else ()
        ):
            times[round_trip, tool] = sample.seconds
            ours = times.get((round_trip, "teardown"))
            _row(
                f"{case.name} {round(case.size * scale):,}",
                f"{round_trip} ms",
                tool,
                f"{'' if sample.finished else 'over '}{sample.seconds:.2f}",
                f"{sample.seconds / ours:.2f}" if ours else "",
                f"{sample.megabytes:.0f}",
                f"{sample.requests:,}",
            )
        if (goal := case.goal) and {
            (_GOAL_ROUND_TRIP, "teardown"),
            (_GOAL_ROUND_TRIP, goal.peer),
        } <= times.keys():
            speed = times[_GOAL_ROUND_TRIP, goal.peer] / times[_GOAL_ROUND_TRIP, "teardown"]
            text = (
                f"{case.name}: {speed:.2f}× the speed of {goal.peer}, for a goal of {goal.speed:g}×"
            )
            verdicts.append((text, speed >= goal.speed))
    if "startup" in names or not names:
        (_, base), *others = startup_times().items()
        for name, seconds in others:
            text = (
                f"{name}: {seconds * 1000:.0f} ms, {seconds / base:.2f}× the time to import click"
            )
            verdicts.append((f"{text}, for a goal of 2×", seconds <= 2 * base))
    click.echo()
    for text, met in verdicts:
        click.echo(f"{text}: {'met' if met else 'MISSED'}")


main()
