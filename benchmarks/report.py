"""Timing, tables in Markdown, and the list of cases in which a peer is better."""

import importlib
import multiprocessing
import resource
import textwrap
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"

losses = []  # of the section that this process runs


def time_call(call):
    start_time = perf_counter()
    call()
    return perf_counter() - start_time


def time_interleaved(*calls, rounds=5):
    """Return each call's median time after a warm-up. Interleaving equalizes the noise."""
    times = [[time_call(call) for call in calls] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*times[1:], strict=True)]


def run_in_subprocess(function, *arguments):
    """Return the result of the call, made in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def run_section(section):
    """Return the section's tables and losses."""
    return list(importlib.import_module(f"benchmarks.{section}").generate_tables()), losses


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def record_loss(case, lehr_value, peers, higher_is_better=False):
    """Record a loss if a value in `peers`, keyed by name, is better than `lehr_value`."""
    peer = (max if higher_is_better else min)(peers, key=peers.get)
    peer_value = peers[peer]
    if (peer_value - lehr_value if higher_is_better else lehr_value - peer_value) > 1e-9 * max(
        abs(lehr_value), 1
    ):
        digits = next(
            d for d in range(3, 18) if format_cell(lehr_value, d) != format_cell(peer_value, d)
        )
        losses.append(
            format_row(
                [
                    case,
                    format_cell(lehr_value, digits),
                    f"{peer}: {format_cell(peer_value, digits)}",
                ]
            )
        )


def format_cell(cell, digits=3):
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if 10**digits <= abs(cell) + 0.5 < 1e15 else f"{cell:,.{digits}g}"


def format_row(cells):
    return f"| {' | '.join(map(format_cell, cells))} |"


def wrap_text(text):
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def format_table(caption, header, rows):
    """Return a Markdown table, printing each row as it is measured."""
    lines = [wrap_text(caption), "", format_row(header), "|" + "---|" * len(header)]
    print("", *lines, sep="\n")
    for row in rows:
        lines.append(format_row(row))
        print(lines[-1], flush=True)
    return "\n".join(lines)
