"""Helpers for CP-SAT, and its models of the families in `../shared/formulations.py`."""

from itertools import pairwise

import numpy as np
from ortools.sat.python import cp_model


def add_booleans(model, *shape):
    return np.array([model.new_bool_var("") for _ in range(np.prod(shape))]).reshape(shape)


def add_one_hot(model, *shape):
    flags = add_booleans(model, *shape)
    for row in flags.reshape(-1, shape[-1]):
        model.add_exactly_one(row)
    return flags


def build_dot_product(variables, coefficients):
    return cp_model.LinearExpr.weighted_sum(list(variables.flat), np.ravel(coefficients).tolist())


def solve_with_cp_sat(model, seconds, workers, seed):
    """Return the objective value, or None without a feasible solution."""
    solver = cp_model.CpSolver()
    settings = solver.parameters
    settings.max_time_in_seconds, settings.num_workers = seconds, workers
    settings.random_seed = seed
    found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return solver.objective_value if found else None


def add_sat_rostering(model, sections):
    """The last shift is a day off."""
    day_count, costs = int(sections["HORIZON"][0][0]), []
    shifts = {row[0]: index for index, row in enumerate(sections["SHIFTS"])}
    flags = add_one_hot(model, len(sections["STAFF"]), day_count, len(shifts) + 1)
    staff = {row[0]: person for row, person in zip(sections["STAFF"], flags, strict=True)}
    for name, limits, *contract in sections["STAFF"]:
        person = staff[name]
        for shift, limit in (pair.split("=") for pair in limits.split("|")):
            model.add(sum(person[:, shifts[shift]]) <= int(limit))
        for shift, _, successors in sections["SHIFTS"]:
            forbidden = [shifts[successor] for successor in successors.split("|") if successor]
            for today, tomorrow in pairwise(person if forbidden else ()):
                model.add_at_most_one([today[shifts[shift]], *tomorrow[forbidden]])
        add_contract(model, person, [int(row[1]) for row in sections["SHIFTS"]], map(int, contract))
    for name, *days in sections["DAYS_OFF"]:
        model.add_bool_and(staff[name][list(map(int, days)), -1])
    for name, day, shift, weight in sections["SHIFT_ON_REQUESTS"]:
        costs.append(int(weight) * (1 - staff[name][int(day), shifts[shift]]))
    for name, day, shift, weight in sections["SHIFT_OFF_REQUESTS"]:
        costs.append(int(weight) * staff[name][int(day), shifts[shift]])
    for day, shift, demand, under_weight, over_weight in sections["COVER"]:
        under, over = (model.new_int_var(0, len(staff) + int(demand), "") for _ in range(2))
        model.add(sum(flags[:, int(day), shifts[shift]]) + under - over == int(demand))
        costs += int(under_weight) * under, int(over_weight) * over
    model.minimize(sum(costs))


def add_contract(model, person, minutes, contract):
    max_minutes, min_minutes, max_run, min_run, min_rest, max_weekends = contract
    rests, works = list(person[:, -1]), [~flag for flag in person[:, -1]]
    total = build_dot_product(person[:, :-1], np.tile(minutes, len(person)))
    model.add_linear_constraint(total, min_minutes, max_minutes)
    weekends = add_booleans(model, len(person) // 7)
    for day in range(len(person)):
        if day % 7 >= 5:
            model.add_implication(works[day], weekends[day // 7])
        if day + max_run < len(person):
            model.add_bool_or(rests[day : day + max_run + 1])
        for inside, outside, minimum in (works, rests, min_run), (rests, works, min_rest):
            for stop in range(day + 2, min(day + minimum + 1, len(person))):
                model.add_bool_or([inside[day], *outside[day + 1 : stop], inside[stop]])
    model.add(sum(weekends) <= max_weekends)


def add_sat_assignment(model, numbers):
    agent_count, job_count = numbers[:2]
    cost, weight = numbers[2:-agent_count].reshape(2, agent_count, job_count)
    flags = add_one_hot(model, job_count, agent_count).T
    for row, weights, capacity in zip(flags, weight, numbers[-agent_count:].tolist(), strict=True):
        model.add(build_dot_product(row, weights) <= capacity)
    model.minimize(build_dot_product(flags, cost))


def add_used_flags(model, flags):
    """Minimise the number of columns in use, which come first."""
    is_used = add_booleans(model, flags.shape[1])
    for column, flag in zip(flags.T, is_used, strict=True):
        model.add_max_equality(flag, column)
    for previous, flag in pairwise(is_used):
        model.add_implication(flag, previous)
    model.minimize(sum(is_used))


def add_sat_min_colouring(model, edges, max_colours):
    flags = add_one_hot(model, edges.max() + 1, max_colours)
    for a, b in edges:
        for first, second in zip(flags[a], flags[b], strict=True):
            model.add_implication(first, ~second)
    add_used_flags(model, flags)


def add_sat_bin_packing(model, sizes, capacity, max_bins):
    flags = add_one_hot(model, len(sizes), max_bins)
    for column in flags.T:
        model.add(build_dot_product(column, sizes) <= capacity)
    add_used_flags(model, flags)
