import gc
import logging
import sys


def run_command() -> int:
    # Garbage collection over NumPy's and Numba's modules, at start-up and at exit, would take
    # a quarter of a short command's time.
    gc.set_threshold(500_000)
    from lehr.cli import main

    if sys.stderr.isatty():
        logging.basicConfig(format="lehr: %(message)s")
        logging.getLogger("lehr").setLevel(logging.INFO)
    try:
        return main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    raise SystemExit(run_command())
