"""The `lehr` command on formulas."""

import json
import math
import os
import shlex
import signal
import subprocess
import sys

import pytest

from lehr.cli import main
from tests.support.toys import run_python

MAXIMIZE_COMMAND = 'maximize "10*sin(5*x) + 7*cos(4*x)" --var x=0:10'


def test_maximize_reports_optimum_and_run_statistics(lehr_command):
    code, out, err = lehr_command(MAXIMIZE_COMMAND)
    report = dict(line.split(None, 1) for line in out.splitlines())
    assert (code, err, report["maximum"]) == (0, "", "17")
    assert report["x"] in ("1.570796", "7.853982")
    assert {"evaluations", "time", "seed", "stop"} <= report.keys()


def test_json_output_is_reproducible_with_seed(lehr_command):
    command = f"{MAXIMIZE_COMMAND} --json --seed 7 --max-evals 1e3"
    first, second = (json.loads(lehr_command(command)[1]) for _ in range(2))
    assert first["x"] == second["x"] == [first["variables"]["x"]]
    assert (first["nfev"], first["seed"], first["stop"]) == (1000, 7, "max_evals")
    assert first["fun"] == pytest.approx(17)


@pytest.mark.parametrize(
    ("command", "x"),
    [
        ('maximize "-(x-2)^2" --var x=-5:5', [2]),
        ("minimize --var x=-pi:2*pi/3 -sin(x) --method anneal --time 0.05", [math.pi / 2]),
        ('minimize "(x-2)^2 + n" --var x=-5:5 --int n=1:9 --subject-to "x + n >= 4"', None),
        ('minimize "a^2 + b^2" --var a=-3:3 --var b=-3:3 --subject-to "a + b = 2"', [1, 1]),
        ('maximize "n" --int n=0:99 --subject-to "3 < n < 7"', [6]),
    ],
)
def test_formulas_with_bounds_and_constraints_reach_optimum(command, x, lehr_command):
    code, out, _ = lehr_command(f"{command} --json --seed 0")
    report = json.loads(out)
    assert code == 0
    assert report["x"] == pytest.approx(x, abs=1e-4) if x else report["fun"] == pytest.approx(2)


def test_infeasible_result_exits_1(lehr_command):
    code, out, _ = lehr_command('minimize x --var x=0:1 --subject-to "x >= 3"')
    assert code == 1
    assert "minimum violation is 2" in out


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("minimize 2x --var x=0:1", "type 2*x"),
        ("minimize x+y --var x=0:1", "add --var y=LOW:HIGH"),
        ("minimize x", "add --var x=LOW:HIGH"),
        ("minimize x --var x=0,1", "NAME=LOW:HIGH"),
        ("minimize x --var x=2:1", "reversed"),
        ("minimize x --var x=0:inf", "finite"),
        ("minimize x --var x=0:1 --int x=0:1", "more than one range"),
        ("minimize x + 1 --var x=0:1", "in quotes"),
        ("minimize x --var x=0:1 --time 0", "--time"),
        ("minimize x --var x=0:1 --max-evals nan", "--max-evals"),
        ("minimize x --var x=0:1 --tim 3", "no option --tim"),
        ("minimize x --var x=0:1 --method quench", "'anneal'"),
        ("minimize x --var x=0:1 --subject-to x", "not a constraint"),
        ("minimize log(x) --var x=-2:-1", "NaN"),
        ("minimize x --var \x1b[2J", "NAME=LOW:HIGH"),
        ("unknown", "unknown"),
    ],
)
def test_invalid_input_exits_2_with_one_line(command, expected_message, lehr_command):
    code, out, err = lehr_command(command)
    assert (code, out) == (2, "")
    assert expected_message in err
    assert err[:-1].isprintable()


def test_help_does_not_import_numba():
    script = """
import sys
from lehr.cli import main
main(["--help"]), main(["maximize", "--help"])
print("numba" in sys.modules)
"""
    text = run_python(script)
    assert "--max-evals" in text
    assert text.endswith("False")


def test_new_formula_triggers_no_compilation():
    main(shlex.split(MAXIMIZE_COMMAND))
    script = """
from numba.core import event
from lehr.cli import main
with event.install_recorder("numba:run_pass") as passes:
    main(["minimize", "cosh(t - 1) / 3", "--var", "t=0:2"])
print(len(passes.buffer))
"""
    assert run_python(script).endswith("\n0")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_sigint_prints_best_solution_and_exits_130():
    controller_fd, terminal_fd = os.openpty()
    command = [
        sys.executable,
        "-m",
        "lehr",
        *shlex.split(MAXIMIZE_COMMAND),
        "--time",
        "60",
        "--json",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=terminal_fd,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal_fd)
        os.read(controller_fd, 1)  # the progress bar shows that the search has started
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=30)[0])
    os.close(controller_fd)
    assert (process.returncode, report["stop"]) == (130, "interrupted")
    assert report["fun"] == pytest.approx(17)
