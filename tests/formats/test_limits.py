"""Input over a documented limit is rejected before its memory is allocated."""

import struct
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PIL import Image

MEMORY_LIMITED_SCRIPT = """
import resource, sys
import lehr.formats.routes, lehr.formats.stop_files, PIL.ImageFont, scipy.sparse
from lehr.cli import main
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for line in sys.argv[1:]:
    assert main(line.split()) == 2, line
"""
TEXT_FILES = {
    "small.csv": "x,y\n0,0\n1,1\n",
    "rows.csv": "1,2\n" * 2_100_000,
    "line.csv": "10," * 10**6,
    "nodes.tsp": "DIMENSION: 2000001\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n",
    "matrix.tsp": "DIMENSION: 20001\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_SECTION\n0\n",
    "truncated.tsp": "DIMENSION: 20000\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_SECTION\n0\n",
    "keywords.tsp": "DIMENSION: 2\n" + "A:\n" * 200_000,
    "nodes.txt": "10000001 1\n1 2 1\n",
    "edges.txt": "5 50000001\n1 2 1\n",
    "truncated.txt": "10000000 50000000\n1 2 1\n",
}
EXPECTED_ERRORS = {
    **dict.fromkeys(["tsp huge", "maxcut huge", "qubo huge", "captcha solve huge"], "200 MB"),
    "tsp small.csv --from huge": "200 MB",
    "captcha make c.png --font huge": "200 MB",
    "tsp rows.csv": "more rows than the limit of 2,000,000",
    "tsp line.csv": "limit of 1,000,000 characters",
    "tsp nodes.tsp": "from 1 to 2,000,000",
    "tsp matrix.tsp": "from 1 to 20,000",
    "tsp truncated.tsp": "has 400000000 distances",
    "tsp keywords.tsp": "more keywords than the limit",
    "tsp sparse.xlsx": "the limit is 20,000,000",
    "tsp compressed.xlsx": "uncompressed workbook exceeds the limit",
    "maxcut nodes.txt": "10,000,000 variables",
    "qubo edges.txt": "50,000,000 entries",
    "maxcut truncated.txt": "declares 50,000,000",
    "captcha solve wide.bmp": "16,000,000 pixels",
    f"minimize {'x+' * 50_000}x --var x=0:1": "100,000 characters",
}


@pytest.mark.skipif(sys.platform != "linux", reason="requires /proc and RLIMIT_AS")
def test_readers_reject_oversized_input_under_memory_limit(tmp_path):
    for name, text in TEXT_FILES.items():
        (tmp_path / name).write_text(text)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**32)
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["CA1000000"] = 1
    workbook.save(tmp_path / "sparse.xlsx")
    with zipfile.ZipFile(tmp_path / "compressed.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = 2**30
    Image.new("RGB", (1, 1)).save(tmp_path / "wide.bmp")
    with (tmp_path / "wide.bmp").open("r+b") as file:
        file.seek(18)
        file.write(struct.pack("<ii", 60_000, 60_000))
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *EXPECTED_ERRORS]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for message, expected in zip(
        process.stderr.splitlines(), EXPECTED_ERRORS.values(), strict=True
    ):
        assert expected in message
