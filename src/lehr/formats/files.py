"""Reading and decoding files, within a size limit."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Source = str | os.PathLike[str]

MAX_BYTES = 200 * 2**20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32",  # first, since it begins with the UTF-16 mark
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


@contextmanager
def prefix_errors_with_path(path: Source) -> Iterator[None]:
    """Prefix the message of any ValueError with `path`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_bytes(path: Source) -> bytes:
    with Path(path).open("rb") as file:
        data = b"" if os.fstat(file.fileno()).st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES or file.read(1):
            raise ValueError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB")
    return data


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode by the byte-order mark, else as `encoding`, else as UTF-8. Lines end in LF."""
    declared_codecs = (codec for mark, codec in _BYTE_ORDER_MARKS.items() if data.startswith(mark))
    codec = next(declared_codecs, encoding or "UTF-8")
    try:
        text = _normalize_newlines(data.decode(codec).removeprefix("\ufeff"))
    except LookupError:
        raise ValueError(f"--encoding {codec} is not a known text encoding") from None
    except UnicodeDecodeError as error:
        valid_prefix = _normalize_newlines(data[: error.start].decode(codec, "replace"))
        raise _create_encoding_error(valid_prefix, codec) from None
    if "\0" in text:  # UTF-16 without a byte-order mark can be valid UTF-8
        raise _create_encoding_error(text[: text.index("\0")], codec)
    return text


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _create_encoding_error(valid_prefix: str, codec: str) -> ValueError:
    line = valid_prefix.count("\n") + 1
    return ValueError(
        f"line {line} is not {codec} text: save the file as UTF-8, or give its encoding, such as "
        "--encoding cp1252 for a CSV from Excel (in Python, encoding='cp1252')"
    )
