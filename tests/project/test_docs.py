"""Every example, and every block of code in the docs, runs."""

import inspect
import re
import runpy
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.main import get_command

import lehr
from lehr.cli import app
from tests.support.toys import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "__main__"})
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


def list_shell_lines(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [line.partition("  #")[0].strip() for line in "".join(blocks).splitlines()]


@pytest.mark.parametrize("page", [*filter(list_shell_lines, PAGES)], ids=lambda page: page.name)
def test_shell_blocks_run(page, tmp_path, monkeypatch, lehr_command):
    """On small inputs, briefly, and with a cluster on this machine."""
    monkeypatch.chdir(tmp_path)
    Path("cities.csv").write_text("name,lat,lon\nParis,48.9,2.4\nNice,43.7,7.3\nLille,50.6,3.1\n")
    for name in ("G22.txt", "G81.txt", "bqp500-1.sparse"):
        Path(name).write_text("3 2\n1 2 1\n2 3 -1\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    with ExitStack() as exit_stack:
        for original in list_shell_lines(page):
            line = re.sub(r"--time \d+", "--time 0.05", original)
            line = line.replace("10.0.0.1", "127.0.0.1").replace("8786", port)
            program, _, arguments = line.partition(" ")
            if program == "lehr":
                assert lehr_command(arguments)[::2] == (0, "")
            elif program == "dask":
                command = [sys.executable, "-m", *shlex.split(line), "--no-dashboard"]
                command += ["--dashboard-address", "127.0.0.1:0"]
                exit_stack.callback(exit_stack.enter_context(subprocess.Popen(command)).terminate)
                wait_for_port(int(port))
            elif arguments == "-m benchmarks":
                subprocess.run([sys.executable, *arguments.split(), "--help"], cwd=ROOT, check=True)
            else:  # it makes the environment that these tests run in
                assert original in (ROOT / ".ci" / "run").read_text()


def wait_for_port(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)


def test_code_blocks_are_python_shell_or_text():
    fences = re.findall(r"```(\w+)", "".join(page.read_text(encoding="utf-8") for page in PAGES))
    assert set(fences) <= {"python", "sh", "text"}


def test_reference_lists_every_name_argument_and_flag():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    assert set(lehr.__all__) <= words
    for name in set(lehr.__all__) - {"Comparison", "Result", "Status"}:
        assert set(inspect.signature(getattr(lehr, name)).parameters) <= words
    commands = [get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert {flag for param in command.params for flag in param.opts if "--" in flag} <= words


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/**/*.py")), ids=lambda path: path.name
)
def test_example_prints_a_result(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert re.search(r"\d", capsys.readouterr().out)
