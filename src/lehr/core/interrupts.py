"""KeyboardInterrupt handling for native libraries, which would discard or delay it."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import TypeVar

_Value = TypeVar("_Value")

_RETRY_SECONDS = 0.005


def run_callback(function: Callable[[], None], errors: list[BaseException]) -> int:
    """The body of a ctypes callback. The native code's caller must raise the `errors`."""
    try:
        function()
    except BaseException as error:
        errors.append(error)
    return 0


@contextmanager
def defer_interrupts_in_callbacks() -> Iterator[None]:
    """Raise KeyboardInterrupt only where no ctypes callback, such as LLVM's, discards it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        modules = (caller.f_globals.get("__name__", "") for caller, _ in walk_stack(frame))
        is_in_llvm = any(module.startswith("llvmlite.binding") for module in modules)
        if not is_in_llvm and not (frame and frame.f_code is run_callback.__code__):
            raise KeyboardInterrupt
        threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is handle_interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def call_interruptibly(function: Callable[[], _Value]) -> _Value:
    """Wait for a long native call that releases the GIL. Ctrl-C abandons its daemon thread."""
    future: Future[_Value] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    return future.result()
