"""Routes as GeoJSON, with longitudes and lines as RFC 7946 requires (sections 3.1.9 and 4)."""

import json
import math
from collections.abc import Iterable, Mapping

Position = list[float]  # longitude, latitude


def format_route(
    points: list[Position],
    properties: Iterable[Mapping[str, object]],
    visits: list[int],
    length: float,
    is_geographic: bool,
) -> str:
    """A line through the `points` that `visits` indexes, and a Point feature for each point."""
    points = list(map(wrap_longitude, points)) if is_geographic else points
    line = [points[index] for index in visits]
    features = [_create_feature("Point", *pair) for pair in zip(points, properties, strict=True)]
    if len(line) > 1:
        parts = split_at_antimeridian(line) if is_geographic else [line]
        kind, coordinates = ("MultiLineString", parts) if parts[1:] else ("LineString", parts[0])
        features.insert(0, _create_feature(kind, coordinates, {"length": length}))
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def _create_feature(kind: str, coordinates: object, properties: object) -> dict[str, object]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def parse_visits(text: str) -> list[tuple[str, str, str]]:
    """The location in the file, the name and the index of each Point feature."""
    try:
        points = {
            f"feature {number}": feature["properties"]
            for number, feature in enumerate(json.loads(text)["features"], 1)
            if feature["geometry"]["type"] == "Point"
        }
        return [(key, str(point["name"]), str(point.get("index"))) for key, point in points.items()]
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not JSON: {error.msg}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError("a GeoJSON route requires a Point with a name for each stop") from None


def wrap_longitude(position: Position) -> Position:
    """The same position with a longitude from -180 to 180."""
    longitude, latitude = position
    if abs(longitude) <= 180:
        return position
    # Rounding removes the error that would turn 286.1 into -73.89999999999998.
    return [round(math.remainder(longitude, 360), 12), latitude]


def split_at_antimeridian(line: list[Position]) -> list[list[Position]]:
    """Split a line of wrapped positions, where each leg spans at most 180° of longitude."""
    parts = [line[:1]]
    for longitude, latitude in line[1:]:
        previous_longitude, previous_latitude = parts[-1][-1]
        if abs(longitude - previous_longitude) > 180:
            boundary = math.copysign(180, previous_longitude)
            if longitude == -boundary:  # the leg ends on the antimeridian, and need not cross it
                longitude = boundary
            else:
                fraction = (boundary - previous_longitude) / (
                    longitude + 2 * boundary - previous_longitude
                )
                crossing = previous_latitude + fraction * (latitude - previous_latitude)
                if fraction:
                    parts[-1].append([boundary, crossing])
                parts.append([[-boundary, crossing]])
        parts[-1].append([longitude, latitude])
    return [part for part in parts if len(part) > 1]
