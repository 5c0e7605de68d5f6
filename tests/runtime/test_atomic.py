"""A failed write leaves the existing file intact."""

import os
import resource
import stat
from contextlib import contextmanager

import pytest

from lehr.runtime.atomic import replace_atomically


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("tsp square.csv --out", "route.csv"),
        ("tsp square.csv --out", "route.geojson"),
        ("tsp square.csv --plot", "route.png"),
        ("tsp square.csv --plot", "route.svg"),
        ("tsp square.csv --animate", "route.gif"),
        ("maxcut path.txt --out", "sides.txt"),
    ],
)
def test_failed_write_keeps_the_old_file_and_prints_the_result(
    lehr_command, tmp_path, monkeypatch, command, name
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "square.csv").write_text("x,y\n0,0\n0,1\n1,1\n1,0\n")
    (tmp_path / "path.txt").write_text("3 2\n1 2 3\n2 3 1\n")
    assert lehr_command(f"{command} {name} --max-evals 50 --seed 0")[0] == 0
    contents, names = (tmp_path / name).read_bytes(), sorted(os.listdir())
    with limit_file_size(3):
        code, output, errors = lehr_command(f"{command} {name} --max-evals 50 --seed 0")
    assert (code, output.split()[1], errors) == (2, "4", f"lehr: {name}: File too large\n")
    assert ((tmp_path / name).read_bytes(), sorted(os.listdir())) == (contents, names)


def test_symbolic_link_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with replace_atomically(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


def test_pipe_is_written_directly():
    reader, writer = os.pipe()
    with replace_atomically(f"/dev/fd/{writer}") as file:
        file.write(b"result")
    assert os.read(reader, 100) == b"result"
    os.close(reader)
    os.close(writer)
