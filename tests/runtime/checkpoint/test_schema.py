"""The stored keys of a format version never change, whatever the code's attributes are named."""

from lehr.runtime.checkpoint import fields, schema
from lehr.runtime.checkpoint.state_fields import StateBuffer
from tests.support.toys import ROOT


def list_key_paths(path, field_type):
    """The dotted path of each stored key below `path`, without list indices."""
    children = {}
    match field_type:
        case fields.Record():
            children = {key: child for key, (_, child) in field_type._fields.items()}
        case fields.Selection():
            children = field_type._fields
        case StateBuffer():
            children = {f"<{name}>": child for name, child in field_type.formats.items()}
        case fields.ListOf() | fields.MapOf() | fields.Nullable():
            return list_key_paths(path, field_type.item)
    nested = [list_key_paths(f"{path}.{key}", child) for key, child in children.items()]
    return [key_path for key_paths in nested for key_path in key_paths] or [path]


def list_schema_key_paths():
    sections = {
        "header": schema.HEADER,
        "probes": schema.PROBES,
        "result": schema.RESULT,
        "running": schema.RUNNING,
        "running.components": schema.COMPONENTS,
        "running.chains": schema.declare_chains("cooling", ()),
        "running.chains.extension.<feedback>": schema._FEEDBACK,
        **{f"running.chains.extension.<{k}>": v for k, v in schema._EXTENSIONS.items()},
    }
    return sorted(path for section in sections.items() for path in list_key_paths(*section))


def test_stored_key_paths_equal_the_committed_list():
    """If this fails, restore the key with a `("new_name", type)` pair, or add a format version."""
    expected = (ROOT / f"tests/checkpoints/{schema.VERSION}-keys.txt").read_text().split()
    assert list_schema_key_paths() == expected
