import argparse

from benchmarks import page
from benchmarks.report import run_in_subprocess, run_section

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Regenerate docs/benchmarks.md."
    )
    parser.add_argument("sections", nargs="*", help=f"{', '.join(page.SECTIONS)}; default all")
    parser.add_argument(
        "--print", action="store_true", help="print tables without writing the page"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(page.SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    # Sections are replaced one by one, so that an interrupted run keeps the other sections.
    text = page.PATH.read_text(encoding="utf-8")
    for name in arguments.sections or page.SECTIONS:
        text = page.replace_section(text, name, *run_in_subprocess(run_section, name))
        if not arguments.print:
            page.PATH.write_text(text, encoding="utf-8")
