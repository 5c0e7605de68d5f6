"""A checkpoint's file: a zip of `run.json` and numbered `.npy` arrays, replaced atomically."""

import errno
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np

from lehr.core.types import Array
from lehr.runtime.atomic import check_writable, remove_temporary_files, replace_atomically
from lehr.runtime.checkpoint.fields import Json
from lehr.runtime.checkpoint.schema import FORMAT, VERSION

_DOCUMENT_NAME = "run.json"


class Contents(NamedTuple):
    document: dict[str, Json]
    arrays: list[Array]


@contextmanager
def lock_file(path: Path) -> Iterator[OSError | None]:
    """Exclude other runs from `path`. Yields the error that prevents writing it, if any.

    The operating system releases the lock of a killed process. A full disk is not reported,
    since a later write may succeed.
    """
    if path.exists() and not path.is_file():
        raise ValueError(f"the checkpoint {path} is not a file")
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    failure = None
    try:
        check_writable(path)
        lock.acquire()
        remove_temporary_files(path)
    except filelock.Timeout:
        raise ValueError(
            f"the checkpoint {path} is in use by another run: wait for it, or choose another path"
        ) from None
    except OSError as error:
        failure = None if error.errno in (errno.ENOSPC, errno.EDQUOT) else error
    try:
        yield failure
    finally:
        if lock.is_locked:
            # Safe while the lock is held: filelock rejects a file that has been unlinked.
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()


def read_checkpoint(path: Path) -> Contents | None:
    """None if there is no file yet."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            # Nothing is compressed, so nothing can unpack to more than the file's size.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.filelist):
                raise KeyError
            document = json.loads(archive.read(_DOCUMENT_NAME))
            if document["format"] != FORMAT:
                raise KeyError
            if (version := document["version"]) <= VERSION:
                arrays = [_read_array(archive, index) for index in range(len(archive.filelist) - 1)]
                return Contents(document, arrays)
    except PermissionError:
        raise
    except Exception:  # corruption can raise almost any exception type
        raise ValueError("it is not a checkpoint, or is corrupt") from None
    raise ValueError(f"its format is version {version}, but the latest supported is {VERSION}")


def _read_array(archive: zipfile.ZipFile, index: int) -> Array:
    """Reads the whole member first, which verifies its checksum."""
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{index}.npy")), allow_pickle=False)


def write_checkpoint(path: Path, contents: Contents) -> None:
    with replace_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        document = {"format": FORMAT, "version": VERSION, **contents.document}
        archive.writestr(_DOCUMENT_NAME, json.dumps(document, allow_nan=False))
        for index, array in enumerate(contents.arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
