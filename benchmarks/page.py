"""docs/benchmarks.md, assembled from its sections."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.report import format_row, wrap_text
from lehr.runtime.parallel.threads import count_available_cores

PATH = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SECTIONS = {
    "moves": "Custom problems",
    "overheads": "Overheads",
    "bbob": "Hard functions",
    "functions": "Speed on functions",
    "tours": "Routes",
    "methods": "Other methods and pictures",
    "captchas": "Shuffled captchas",
    "spins": "QUBO and MaxCut",
    "models": "Models",
    "constrained": "Constrained models",
    "long_runs": "Long runs",
    "compatibility": "Replacements for other libraries",
    "scale": "Every problem and method, by size",
}
_HEADER = """# Benchmarks

Install the peers with `pip install --group benchmark`, which takes pip 25.1 or later. This command
then writes the page, in about 90 minutes. Given section names, it regenerates only those.

```sh
.venv/bin/python -m benchmarks
```

It reads these public files from subdirectories of `../shared/data`:

| Directory | Files | Credit |
|---|---|---|
| `tsplib` | TSPLIB, and a `best_known.csv` of `name,optimum` | G. Reinelt, Universität Heidelberg |
| `gset` | Gset, and a `best_known.csv` of `name,best_cut` | Y. Ye; C. Helmberg and F. Rendl |
| `qubo` | `gka5f.sparse` | Glover, Kochenberger and Alidaee; the Biq Mac library |
| `qaplib` | QAPLIB, and a `best_known.csv` of `name,best_known` | Burkard, Karisch and Rendl |
| `rostering` | Nurse rostering | T. Curtois and R. Qu |
| `assignment` | Generalised assignment | Chu and Beasley; Yagiura, Ibaraki and Glover |
| `colouring`, `binpacking` | DIMACS graphs; u120 | D. Johnson et al., F. Leighton; E. Falkenauer |
| `captcha` | `SourceCodePro-Light.ttf` | Adobe, SIL OFL 1.1 |

Each peer runs beside lehr. Times vary by a fifth between runs on a shared machine, so trust the
ratios. Runs use one core unless stated, and compilation is excluded.

## Where lehr loses

Every case below in which a peer does better on the same budget, however slightly.

| Section | Case | lehr | Best peer |
|---|---|---|---|
"""


def describe_machine():
    cpuinfo_path = Path("/proc/cpuinfo")
    text = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    processor = (model[1] if model else platform.machine()) + " with AVX-512" * ("avx512f" in text)
    software = ", ".join(f"{name} {version(name)}" for name in ("Numba", "NumPy", "SciPy"))
    return wrap_text(
        f"Measured on {count_available_cores()} cores of {processor}, under {platform.system()}, "
        f"Python {platform.python_version()}, {software}."
    )


def replace_section(page, name, tables, losses):
    """Return `page` with one section and its rows in the table of losses replaced."""
    bodies = dict(re.findall(r"^## .*? \(`(\w+)`\)\n\n((?:(?!## ).*\n)*)", page, re.MULTILINE))
    bodies[name] = "\n\n".join([describe_machine(), *tables])
    loss_rows = {
        section: re.findall(rf"^\| `{section}` \|.*", page, re.MULTILINE) for section in SECTIONS
    }
    loss_rows[name] = [format_row([f"`{name}`"]) + row[1:] for row in losses]
    header = _HEADER + "".join(f"{row}\n" for rows in loss_rows.values() for row in rows)
    return header + "".join(
        f"\n## {title} (`{section}`)\n\n{bodies[section].strip()}\n"
        for section, title in SECTIONS.items()
        if section in bodies
    )
