"""The role of each column of a coordinate table, from its label or from the `columns` option."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from lehr.formats.stops import GREAT_CIRCLE
from lehr.formats.tables.body import Body
from lehr.formats.tables.numbers import is_number

Roles = dict[str, int]  # column by role: a key of _WORDS_BY_ROLE, or "x4" and so on

COLUMNS_HINT = "specify the column roles, as in --columns name,lon,lat or --columns name,x,y"
HEMISPHERES = {"lat": ("N", "S"), "y": ("N", "S"), "lon": ("E", "W"), "x": ("E", "W")}

# fmt: off
_WORDS_BY_ROLE = {
    "lat": [
        "lat", "latitude", "latitud", "latitudine", "breite", "breitengrad", "breedtegraad",
        "szerokość", "šířka", "enlem", "широта", "纬度", "北纬", "南纬", "緯度", "위도",
    ],
    "lon": [
        "lon", "lng", "long", "longitude", "longitud", "longitudine", "länge", "längengrad",
        "lengtegraad", "długość", "délka", "boylam", "долгота", "经度", "东经", "西经",
        "經度", "経度", "경도",
    ],
    "x": ["x", "easting", "xcoord"],
    "y": ["y", "northing", "ycoord"],
    "z": ["z", "zcoord"],
    "name": ["name", "city", "place", "town", "stop", "label", "location", "customer", "address"],
    "ns": ["ns"],
    "ew": ["ew"],
}
MINUTE_WORDS = frozenset(["m", "min", "mins", "minute", "minutes", "minuten", "minutos", "arcmin"])
SECOND_WORDS = frozenset([
    "s", "sec", "secs", "second", "seconds", "sek", "sekunden", "secondes", "segundos", "arcsec",
])
HEMISPHERE_WORDS = frozenset(["hem", "hemi", "hemisphere", "hémisphère", "hemisferio", "halbkugel"])
DIRECTION_WORDS = frozenset(["h", "dir", "direction", "ref", "sign", "ns", "ew"])
UNIT_WORDS = frozenset(["unit", "units", "uom", "einheit", "unité", "unidad", "unidade"])
SCALE_WORDS = frozenset(["scale", "scaling", "factor", "multiplier", "divisor", "offset"])
_IDENTIFIER_WORDS = frozenset([
    "id", "idx", "index", "no", "nr", "num", "number", "key", "node", "code", "zip", "postcode",
    "plz", "phone",
])
# fmt: on
_MODIFIER_WORDS = HEMISPHERE_WORDS | DIRECTION_WORDS | UNIT_WORDS | SCALE_WORDS
_ANGLE_MODIFIER_WORDS = _MODIFIER_WORDS | MINUTE_WORDS | SECOND_WORDS | {"max"}  # pairs with min
_AXES = ("lat", "lon", "x", "y", "z")
_OTHER_ROLES = ("name", "ns", "ew")
_SKIP_WORDS = ("", "-", "_", "skip")


@lru_cache(maxsize=1024)
def split_label(label: str) -> tuple[str, ...]:
    """Split into lower-case words: `stopLat (°)` gives "stop" and "lat"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    # Words may be joined, as in latmin.
    spaced = re.sub(r"\b(lat|long?)(deg|min|sec|rad|dir|hem|ns|ew)\b", r"\1 \2", spaced)
    return tuple(re.findall(r"[^\W_]+", spaced))


def find_axes_in_label(words: Iterable[str]) -> set[str]:
    return {axis for word in words for axis in _AXES if word in _WORDS_BY_ROLE[axis]}


def find_labelled_columns(labels: Sequence[str], role: str) -> list[int]:
    """The columns whose label is a word for `role`, or else those whose label contains one."""
    matching = {
        column: words
        for column, words in enumerate(map(split_label, labels))
        if any(word in _WORDS_BY_ROLE[role] for word in words)
    }
    exact = [column for column, words in matching.items() if len(words) == 1]
    # Columns such as lat_dir and lat_min modify the coordinate, and are not candidates for it.
    modifiers = _ANGLE_MODIFIER_WORDS if role in ("lat", "lon") else _MODIFIER_WORDS
    unmodified = [column for column, words in matching.items() if modifiers.isdisjoint(words)]
    return exact or unmodified or list(matching)


def is_identifier_label(label: str) -> bool:
    words = split_label(label)
    is_name = len(words) == 1 and words[0] in _WORDS_BY_ROLE["name"]
    return is_name or label == "#" or not _IDENTIFIER_WORDS.isdisjoint(words)


def assign_axes(columns: Sequence[int]) -> Roles:
    return {"xyz"[k] if k < 3 else f"x{k + 1}": column for k, column in enumerate(columns)}


def get_axes(roles: Roles) -> list[str]:
    extra_axes = [role for role in roles if role not in _WORDS_BY_ROLE]
    return [axis for axis in _AXES if axis in roles] + extra_axes


def format_skip_hint(body: Body, column: int) -> str:
    return f"ignore it with --columns skip={body.get_label(column)[:40] or column + 1}"


def resolve_metric(roles: Roles, metric: str | None) -> tuple[Roles, str]:
    """Resolve the default metric. For great-circle distances, x and y become lon and lat."""
    if metric == GREAT_CIRCLE:
        roles = {{"x": "lon", "y": "lat"}.get(role, role): k for role, k in roles.items()}
        roles.pop("z", None)
    return roles, metric or (GREAT_CIRCLE if "lat" in roles else "euclidean")


def selects_axes(columns: Sequence[str]) -> bool:
    """Whether the `columns` option selects the coordinates, which are otherwise inferred."""
    pairs = (item.casefold().partition("=") for item in columns)
    return not all(
        has_label and word.strip() in _OTHER_ROLES + _SKIP_WORDS for word, has_label, _ in pairs
    )


def find_axis_columns(labels: Sequence[str]) -> Roles | None:
    """The column of each axis, or None unless `labels` name two coordinates."""
    for axes in (("lat", "lon"), ("x", "y", "z")):
        columns_by_axis = {axis: find_labelled_columns(labels, axis) for axis in axes}
        first, second, *_ = columns_by_axis.values()
        if first and second and first != second:
            for axis, columns in columns_by_axis.items():
                if len(columns) > 1:
                    duplicates = " and ".join(repr(labels[k]) for k in columns[:2])
                    example = f"{axes[0]}={labels[first[0]]},{axes[1]}={labels[second[0]]}"
                    raise ValueError(f"{duplicates} could both be {axis}: add --columns {example}")
            return {axis: columns[0] for axis, columns in columns_by_axis.items() if columns}
    return None


def parse_selection(columns: Sequence[str], body: Body) -> tuple[Roles, set[int]]:
    """Parse the `columns` option into the roles and the skipped columns.

    Its items are roles in column order, `role=label` pairs, or header labels.
    """
    folded_labels = [label.casefold() for label in body.labels]
    are_labels = all(item.casefold() in folded_labels for item in columns)
    roles: Roles = {}
    skipped = set()
    for position, item in enumerate(columns):
        word, has_label, label = (part.strip().casefold() for part in item.partition("="))
        if has_label and label not in folded_labels and not (label.isdecimal() and int(label)):
            raise ValueError(
                f"--columns {item}: there is no column {label!r} among {body.labels!s:.200}"
            )
        if has_label or are_labels:
            label = label or word
            position = folded_labels.index(label) if label in folded_labels else int(label) - 1
        role = next((role for role in _WORDS_BY_ROLE if find_labelled_columns([word], role)), None)
        if role is None and are_labels:
            unused_axes = (axis for axis in assign_axes(range(len(columns))) if axis not in roles)
            role = next(unused_axes) if is_number(body.get_cell(0, position)) else "name"
        if role in roles or (role is None and word not in _SKIP_WORDS):
            raise ValueError(
                f"--columns cannot use {item!r}: use {', '.join(_WORDS_BY_ROLE)} once, or - to skip"
            )
        if role is not None:
            roles[role] = position
        elif has_label:  # a bare - is only a placeholder, so a hemisphere there still applies
            skipped.add(position)
    axes = get_axes(roles)
    if selects_axes(columns) and axes != ["lat", "lon"] and axes[:2] != ["x", "y"]:
        raise ValueError("--columns must include lat and lon, or x and y")
    return roles, skipped


def find_name_column(body: Body, candidates: Sequence[int]) -> int | None:
    """Prefer a column labelled as names, then the first text column, then row identifiers."""
    ordered = sorted(candidates, key=lambda column: column not in body.index_columns)
    nonempty = [k for k in ordered if any(body.get_sample(k)) or any(body.get_cells(k))]
    text_columns = [k for k in nonempty if not body.is_numeric(k)]
    name_columns = [k for k in find_labelled_columns(body.labels, "name") if k in nonempty]
    identifiers = [k for k in nonempty if body.get_label(k).casefold() == "id"]
    preferred = (k for k in name_columns if k in text_columns)
    counters = filter(body.is_counter, nonempty)
    return next(chain(preferred, text_columns, name_columns, identifiers, counters), None)
