"""The progress bar, for terminals and notebooks."""

import sys
from math import inf

_DELAY_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
# Importing Rich is slow, so no bar is opened for a run that ends sooner than this.
_MIN_REMAINING_SECONDS = 0.25


class ProgressBar:
    """If `enabled` is None, the bar appears only for a long run in a terminal or a notebook."""

    def __init__(self, enabled: bool | None) -> None:
        if enabled is None:
            is_interactive = _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())
            self.next_draw_time = _DELAY_SECONDS if is_interactive else inf
        else:
            self.next_draw_time = 0.0 if enabled else inf
        self._is_forced = bool(enabled)
        self._view: _TerminalView | _NotebookView | None = None

    def show(self, elapsed: float, fraction: float, best: float) -> None:
        self.next_draw_time = elapsed + _REDRAW_SECONDS
        remaining = elapsed * (1 - fraction) / fraction if fraction else inf
        if self._view is None:
            if remaining < _MIN_REMAINING_SECONDS and not self._is_forced:
                return
            self._view = _NotebookView() if _is_notebook() else _TerminalView()
        self._view.draw(
            fraction, f"{fraction:4.0%}  {_format_duration(remaining)} left  best {best:.8g}"
        )

    def close(self) -> None:
        if self._view is not None:
            self._view.close()


def _format_duration(seconds: float) -> str:
    if seconds == inf:
        return "-:--:--"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _TerminalView:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            "{task.description}",
            console=console,
            auto_refresh=False,
            transient=console.is_terminal,
            redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
        )
        self._task = self._bar.add_task("", total=1)
        self._bar.start()

    def draw(self, fraction: float, text: str) -> None:
        self._bar.update(self._task, completed=fraction, description=text, refresh=True)

    def close(self) -> None:
        self._bar.stop()


class _NotebookView:
    """Static HTML, because Rich's live display needs widgets that many notebooks lack."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def draw(self, fraction: float, text: str) -> None:
        html = f'<progress value="{fraction}"></progress> <code>{text}</code>'
        self._handle.update({"text/html": html, "text/plain": text}, raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)
