"""The `lehr` command: its subcommands, and the reporting of input errors."""

import io
import sys

import typer

from lehr.cli import bqm, captcha, functions, tsp
from lehr.cli.solving import replace_control_characters

EXIT_BAD_INPUT = 2

app = typer.Typer(
    help="Simulated annealing at compiled speed, with nothing to tune.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# A formula may start with a minus, which would otherwise be parsed as an option.
_FORMULA_SETTINGS = {"ignore_unknown_options": True}
app.command("minimize", context_settings=_FORMULA_SETTINGS)(
    functions.create_command(maximize=False)
)
app.command("maximize", context_settings=_FORMULA_SETTINGS)(functions.create_command(maximize=True))
app.command("tsp")(tsp.solve_tsp)
app.command("maxcut")(bqm.solve_maxcut)
app.command("qubo")(bqm.solve_qubo)
_captcha = typer.Typer(help="Make or solve a captcha whose pixels are shuffled.")
_captcha.command("make")(captcha.make_captcha)
_captcha.command("solve")(captcha.solve_captcha)
app.add_typer(_captcha, name="captcha")


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.format_message() if isinstance(error, typer.TyperException) else str(error)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # unencodable names must not raise
    try:
        return app(arguments or ["--help"], prog_name="lehr", standalone_mode=False)
    except (typer.TyperException, ValueError, OSError) as error:
        print(f"lehr: {replace_control_characters(_format_error(error))}", file=sys.stderr)
        return EXIT_BAD_INPUT
