"""The options, execution and report that all solver commands share."""

import inspect
import json
import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lehr.api import METHODS, solve
from lehr.comparison import Comparison, compare
from lehr.core.options import validate_integer_option, validate_positive_option
from lehr.core.protocols import ProblemSpec
from lehr.core.result import Interrupted, Result
from lehr.plots import ANIMATION_SUFFIXES, FIGURE_SUFFIXES, animate, plot
from lehr.runtime.atomic import check_writable, replace_atomically

EXIT_UNACCEPTABLE_RESULT, EXIT_INTERRUPTED = 1, 130

_CONNECT_TIMEOUT_SECONDS = 3
_JSON_FIELDS = (
    "fun", "nfev", "stop", "seed", "feasible", "violation", "success", "message", "elapsed",
    "compile_time",
)  # fmt: skip


@dataclass(frozen=True)
class Job:
    """A problem, and the functions that report its result."""

    problem: ProblemSpec
    format_lines: Callable[[Result], list[tuple[str, str]]]  # (label, text) for the text report
    build_json_fields: Callable[[Result], Mapping[str, object]] = lambda result: {}
    x0: object = None
    format_output: Callable[[Result], str] = lambda result: ""  # the contents of `output_path`
    is_acceptable: Callable[[Result], bool] = lambda result: result.feasible
    output_path: Path | None = None
    input_path: Path | None = None  # which --plot and --animate must not overwrite


def check_output_path(
    path: Path, suffixes: Collection[str] | None, input_path: Path | None = None
) -> None:
    """Reject an unusable output path before the search, so that no result is lost."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: the file name must end in {', '.join(suffixes)}")
    if path.exists() and input_path and input_path.exists() and path.samefile(input_path):
        raise ValueError(f"{path} is the input file: choose another output path")
    check_writable(path)


def replace_control_characters(text: str) -> str:
    """Replace control characters by spaces, so that input cannot inject terminal escapes."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def _run_job(
    job: Job,
    *,
    time: Annotated[float | None, Option(metavar="SECONDS", help="Time limit.")] = None,
    max_evals: Annotated[float | None, Option(metavar="N", help="Evaluation limit.")] = None,
    target: Annotated[
        float | None, Option(metavar="VALUE", help="Stop at this objective value.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Random seed.")] = None,
    method: Annotated[str, Option(metavar="NAME", help=f"{', '.join(METHODS)}.")] = "",
    workers: Annotated[
        int | None, Option(metavar="N", help="Thread count. Default: all cores.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    figure_path: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Write a PNG, SVG or PDF figure.")
    ] = None,
    animation_path: Annotated[
        Path | None, Option("--animate", metavar="FILE", help="Write a GIF animation.")
    ] = None,
    compare_methods: Annotated[
        bool, Option("--compare", help="Compare the methods over --runs seeds.")
    ] = False,
    runs: Annotated[int, Option(metavar="N", help="Runs per method for --compare.")] = 20,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save the run to FILE, and resume from it.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
) -> int:
    for path, suffixes in ((figure_path, FIGURE_SUFFIXES), (animation_path, ANIMATION_SUFFIXES)):
        if path is not None:
            check_output_path(path, suffixes, job.input_path)
    output_paths = [
        path.resolve()
        for path in (figure_path, animation_path, job.output_path, checkpoint)
        if path
    ]
    if len(set(output_paths)) < len(output_paths):
        raise ValueError("--out, --plot, --animate and --checkpoint must be distinct files")
    options: dict[str, Any] = {
        "time_limit": None if time is None else validate_positive_option("--time", time),
        "max_evals": None
        if max_evals is None
        else validate_integer_option("--max-evals", max_evals),
        "target": target,
        "seed": seed,
        "workers": workers,
        "x0": job.x0,
        "record": animation_path is not None,
        "checkpoint": checkpoint,
    }
    comparison, interrupted = None, False
    try:
        with _connect_to_scheduler(scheduler) as options["executor"]:
            if compare_methods:
                methods = method.split(",") if method else list(METHODS)
                comparison = compare(
                    job.problem, methods, validate_integer_option("--runs", runs), **options
                )
                result = comparison.best
            else:
                result = solve(job.problem, method=method or "auto", **options)
    except Interrupted as interruption:
        if interruption.result is None:
            return EXIT_INTERRUPTED
        result, interrupted = interruption.result, True
    try:
        if job.output_path is not None:
            with replace_atomically(job.output_path) as file:
                file.write(job.format_output(result).encode())
    finally:
        print((_format_json if as_json else _format_text)(job, result, comparison), flush=True)
    if figure_path is not None:
        plot(comparison or result, figure_path)
    if animation_path is not None:
        animate(result, animation_path)
    if interrupted:
        return EXIT_INTERRUPTED
    return 0 if job.is_acceptable(result) else EXIT_UNACCEPTABLE_RESULT


def _connect_to_scheduler(scheduler: str | None) -> AbstractContextManager[object]:
    if scheduler is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler requires Dask: install lehr[dask]") from None
    try:
        return Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot connect to the Dask scheduler at {scheduler}: {error}") from None


def add_solver_options(build_job: Callable[..., Job]) -> Callable[..., int]:
    """Wrap a function that builds a `Job` as a command with the options of `_run_job`."""
    _, *shared_parameters = inspect.signature(_run_job).parameters.values()

    @wraps(build_job)
    def command(**arguments: Any) -> int:
        options = {parameter.name: arguments.pop(parameter.name) for parameter in shared_parameters}
        return _run_job(build_job(**arguments), **options)

    parameters = [*inspect.signature(build_job).parameters.values(), *shared_parameters]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _format_text(job: Job, result: Result, comparison: Comparison | None) -> str:
    lines = [
        *job.format_lines(result),
        ("evaluations", f"{result.nfev:,}"),
        ("time", f"{result.elapsed:.3f} s, and {result.compile_time:.2f} s to compile or load"),
        ("seed", str(result.seed)),
        ("stop", f"{result.stop}. {result.message}"),
    ]
    width = max(len(label) for label, _ in lines)
    table = f"{comparison}\n\nThe best run:\n" if comparison else ""
    return table + "\n".join(
        f"{label:{width}}  {replace_control_characters(text)}" for label, text in lines
    )


def _format_json(job: Job, result: Result, comparison: Comparison | None) -> str:
    common = {name: getattr(result, name) for name in _JSON_FIELDS}
    if comparison:
        common["comparison"] = [
            {name: value if value == value else None for name, value in row._asdict().items()}
            for row in comparison.rows
        ]
    return json.dumps({"x": result.x.tolist(), **common, **job.build_json_fields(result)})
