"""Disjoint sets, stored as an array of parent indices."""

from lehr.core.compilation import register_jitable
from lehr.core.types import Array


@register_jitable
def find_root(parents: Array, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member
