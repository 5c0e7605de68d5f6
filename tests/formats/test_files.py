"""Text is decoded exactly, or rejected with the line number and the `--encoding` option."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lehr import TSP
from lehr.formats.files import decode_text

LEGACY_NAMES = {
    "cp1250": ["Łódź", "Kraków", "Gdańsk"],
    "cp1252": ["Orléans", "Nîmes", "Besançon"],
    "cp1254": ["İzmir", "Muğla", "Eskişehir"],
    "cp932": ["東京", "大阪", "札幌"],
}


def write_stops(path, names, encoding, newline="\n"):
    rows = ["name,x,y", *(f"{name},{index},7" for index, name in enumerate(names))]
    path.write_bytes(newline.join(rows).encode(encoding))
    return path


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("\u200eHaifa \u202bעכה\u202c")
def test_unicode_text_round_trips(text):
    assert decode_text(text.encode()) == text
    for codec in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le"):
        data = f"\ufeff{text}".encode(codec)
        assert decode_text(data) == decode_text(data, "cp1252") == text


def test_names_keep_direction_marks(tmp_path):
    names = ["\u200eHaifa", "\u202bעכה\u202c", "Acre"]
    assert TSP.read(write_stops(tmp_path / "stops.csv", names, "utf-8")).names == names


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", LEGACY_NAMES)
def test_legacy_encoding_requires_the_option(encoding, newline, tmp_path):
    path = write_stops(tmp_path / "stops.csv", LEGACY_NAMES[encoding], encoding, newline)
    with pytest.raises(ValueError, match=r"line 2 is not UTF-8.*--encoding cp1252"):
        TSP.read(path)
    assert TSP.read(path, encoding=encoding).names == LEGACY_NAMES[encoding]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_byte_order_mark_requires_the_option(encoding, tmp_path):
    path = write_stops(tmp_path / "stops.csv", "ABC", encoding)
    with pytest.raises(ValueError, match=r"line 1 is not UTF-8.*--encoding"):
        TSP.read(path)
    assert TSP.read(path, encoding=encoding).names == list("ABC")


def test_unknown_encoding_error_includes_its_name():
    with pytest.raises(ValueError, match="--encoding ansi-x is not a known"):
        decode_text(b"x", "ansi-x")
