"""Each peer's documented behaviours, checked on the peer and on lehr's replacement for it."""

import pytest
from scipy import optimize

from benchmarks import compatibility_dimod, compatibility_scipy, compatibility_simanneal
from benchmarks.report import format_table, record_loss
from lehr.interop.dimod import Sampler
from lehr.interop.scipy import dual_annealing
from lehr.interop.simanneal import Annealer


def run_check(check, implementation):
    """The table's cell: "yes", or "no" with the type of the error."""
    try:
        check(implementation)
    except (Exception, pytest.fail.Exception) as error:
        return f"no ({type(error).__name__})"
    return "yes"


def compare_implementations(peer_name, checks, original, replacement):
    rows = [
        (check.__doc__, run_check(check, original), run_check(check, replacement))
        for check in checks
    ]
    peer_count, lehr_count = (sum(row[column] == "yes" for row in rows) for column in (1, 2))
    record_loss(
        f"Behaviours of {peer_name}", lehr_count, {peer_name: peer_count}, higher_is_better=True
    )
    caption = f"""Of {len(rows)} checks on `{original.__name__}`, {peer_name} passes {peer_count}
        and lehr passes {lehr_count}:"""
    return format_table(caption, ["Behaviour", peer_name, "lehr"], rows)


def generate_tables():
    # Imported here, since the tests of this module run without the benchmark's dependencies.
    import simanneal
    from dwave.samplers import SimulatedAnnealingSampler

    for peer_name, module, original, replacement in [
        ("SciPy", compatibility_scipy, optimize.dual_annealing, dual_annealing),
        ("simanneal", compatibility_simanneal, simanneal.Annealer, Annealer),
        ("dwave-samplers", compatibility_dimod, SimulatedAnnealingSampler, Sampler),
    ]:
        yield compare_implementations(peer_name, module.CHECKS, original, replacement)
