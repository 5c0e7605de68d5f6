"""The Metropolis loop, which runs both interpreted and compiled."""

from math import exp, inf
from typing import NamedTuple

from lehr.backends.numba.kernel import Kernel
from lehr.core.archive import offer_solution
from lehr.core.chain import (
    CURRENT,
    DISABLED,
    Chain,
    get_typed_log,
    has_reached_target,
    record_best,
    replay_log,
)
from lehr.core.compilation import borrow_arrays, call_address, iterate_steps, register_jitable
from lehr.core.protocols import Moves
from lehr.core.ranking import is_better, sanitize_score
from lehr.core.states import commit_edit, get_state


@register_jitable
def run_metropolis(owned_moves: Moves, owned_chain: Chain, count: int, deadline: float) -> None:
    """Make `count` moves at the chain's temperature, fewer if the target is reached.

    Only interpreted code stops at `deadline`; the driver sizes `count` for compiled code.
    """
    moves, chain = borrow_arrays(owned_moves), borrow_arrays(owned_chain)
    stats, rng, samples, archive = chain.stats, chain.rng, chain.samples, chain.archive
    state = get_state(chain.state_buffer, CURRENT)
    log, log_capacity = get_typed_log(moves, chain)
    cost, violation = float(stats["cost"]), float(stats["violation"])
    best_cost, best_violation = float(stats["best_cost"]), float(stats["best_violation"])
    temperature, weight = float(stats["temperature"]), float(stats["penalty_weight"])
    evals, log_length, sample_count = (
        int(stats["evals"]),
        int(stats["log_length"]),
        int(stats["sample_count"]),
    )
    beta = 1 / temperature if temperature else inf
    # The negative float nearest to zero makes `delta > max_neutral_delta` true for zero.
    max_neutral_delta = -5e-324 if stats["rejects_zero_delta"] else 0.0
    accepted, uphill_count, is_guided = 0, 0, bool(stats["is_guided"])
    violation_sum, heat = float(stats["violation_sum"]), float(stats["heat"])

    for _ in iterate_steps(count, deadline):
        evals += 1
        move, new_cost, new_violation = moves.try_move(state, rng, cost)
        if not -inf < new_cost + new_violation < inf:
            new_cost, new_violation = sanitize_score(new_cost, new_violation)
        delta = new_cost - cost
        if sample_count != DISABLED:
            samples[sample_count % len(samples), 0] = delta
            samples[sample_count % len(samples), 1] = new_violation - violation
            sample_count += 1
        if violation or new_violation:
            violation_sum += violation
            delta += weight * (new_violation - violation)
        if is_guided:
            delta = stats["energy_delta"]
        # Between two states of infinite cost, `delta` is NaN and the move is accepted.
        if delta > max_neutral_delta:
            uniform, exponent = rng.next(), delta * beta
            # The polynomial is a lower bound on exp(exponent), which avoids most `exp` calls.
            if not uniform * (
                1 + exponent * (1 + exponent * (0.5 + exponent * 0.166))
            ) < 1 or uniform >= exp(-exponent):
                state = moves.revert_move(state, move)
                continue
            heat, uphill_count = heat + exponent, uphill_count + 1

        moves.accept_move(state, move)
        cost, violation = new_cost, new_violation
        accepted += 1
        if log_length == log_capacity:
            replay_log(moves, chain)
            log_length = DISABLED
        elif log_length != DISABLED:
            log[log_length] = move
            log_length += 1
        if archive is not None:
            offer_solution(archive, moves, state, cost, violation)
        if is_better(cost, violation, best_cost, best_violation):
            best_cost, best_violation = cost, violation
            log_length = record_best(chain, state, cost, violation, evals, log_length)
            if has_reached_target(stats):
                break

    commit_edit(chain.state_buffer, CURRENT, state)
    stats["cost"], stats["violation"] = cost, violation
    stats["evals"], stats["log_length"], stats["sample_count"] = evals, log_length, sample_count
    stats["accepted"] += accepted
    stats["uphill_count"] += uphill_count
    stats["violation_sum"], stats["heat"] = violation_sum, heat


METROPOLIS, REPLAY_LOG = Kernel(run_metropolis), Kernel(replay_log)


@register_jitable
class MetropolisCaller(NamedTuple):
    """Lets other kernels call the Metropolis loop by address, so that it compiles only once."""

    moves: Moves
    loop_address: object
    replay_address: object

    def run_moves(self, chain: Chain, count: int, deadline: float) -> None:
        call_address(self.loop_address, self.moves, chain, count, deadline)

    def flush_log(self, chain: Chain) -> None:
        """Call this before overwriting the CURRENT slot, which invalidates the log."""
        if chain.stats["best_log_length"]:
            call_address(self.replay_address, self.moves, chain)
        chain.stats["log_length"] = DISABLED
