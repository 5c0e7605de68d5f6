"""Atomic replacement of output files: a failed or killed write leaves the old contents intact."""

import glob
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_TEMPORARY_SUFFIX, _TOKEN_BYTES = ".lehr-partial", 4


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file whose contents replace `path` if the block raises no exception.

    The permissions of `path` are kept, and a symbolic link is followed. A device or a pipe has no
    contents to protect, and is written directly.
    """
    with _attribute_errors_to(path):
        if _is_stream(Path(path)):
            with open(path, "wb") as file:
                yield file
            return
        target = Path(path).resolve()
        _check_existing_file(target)
        temporary = target.with_name(_format_name(target.name, secrets.token_hex(_TOKEN_BYTES)))
        try:
            with open(temporary, "xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `OSError` that `replace_atomically` would raise on opening `path`."""
    if not _is_stream(Path(path)):
        with _attribute_errors_to(path):
            target = Path(path).resolve()
            _check_existing_file(target)
            tempfile.TemporaryFile(dir=target.parent).close()


def remove_temporary_files(path: Path) -> None:
    """Delete the temporary files of killed writers. The caller must hold the lock of `path`."""
    for temporary in path.parent.glob(_format_name(glob.escape(path.name), "??" * _TOKEN_BYTES)):
        temporary.unlink(missing_ok=True)


def _format_name(name: str, token: str) -> str:
    return f".{name}.{token}{_TEMPORARY_SUFFIX}"


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _check_existing_file(path: Path) -> None:
    """A rename would also replace a read-only file, so its permissions are tested by opening it."""
    if path.exists():
        path.open("ab").close()


@contextmanager
def _attribute_errors_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the user's path in an `OSError`, instead of the temporary file or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
