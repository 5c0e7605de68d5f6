"""Textbook models on generated instances, for lehr and for CP-SAT. None was used for tuning."""

import numpy as np

import lehr
from benchmarks.sat_models import add_booleans, add_one_hot, build_dot_product


def create_set_cover(seed, row_count=500, column_count=5000):
    """The sizes, density and costs of OR-Library's class D."""
    rng = np.random.default_rng(seed)
    return rng.random((row_count, column_count)) < 0.05, rng.integers(1, 101, column_count)


def build_set_cover(covers, costs):
    model = lehr.Model()
    chosen = model.booleans("chosen", len(costs))
    model.require(covers @ chosen >= 1, "covered")
    model.minimize(costs @ chosen)
    return model


def add_sat_set_cover(model, covers, costs):
    chosen = add_booleans(model, len(costs))
    for row in covers:
        model.add_bool_or(chosen[row])
    model.minimize(build_dot_product(chosen, costs))


def create_facility_location(seed, site_count=40, customer_count=200):
    """Single-source and capacitated, after the generator of Cornuéjols, Sridharan and Thizy."""
    rng = np.random.default_rng(seed)
    sites, customers = rng.random((site_count, 2)), rng.random((customer_count, 2))
    demand, capacity = rng.integers(5, 36, customer_count), rng.uniform(10, 160, site_count)
    opening_cost = (
        rng.uniform(0, 90, site_count) + rng.uniform(100, 110, site_count) * capacity**0.5
    )
    distance = np.linalg.norm(customers[:, None] - sites, axis=2)
    capacity *= 3 * demand.sum() / capacity.sum()
    arrays = 10 * distance * demand[:, None], opening_cost, demand, capacity
    return tuple(np.rint(array).astype(int) for array in arrays)


def build_facility_location(service_cost, opening_cost, demand, capacity):
    model = lehr.Model()
    site = model.integers("site", len(demand), high=len(capacity) - 1)
    load = site.bincount(weights=demand)
    model.require(load <= capacity, "capacity")
    service = model.constant(service_cost)[np.arange(len(demand)), site]
    model.minimize(service.sum() + opening_cost @ (load > 0))
    return model


def add_sat_facility_location(model, service_cost, opening_cost, demand, capacity):
    serves, is_open = add_one_hot(model, *service_cost.shape), add_booleans(model, len(capacity))
    for column, flag, limit in zip(serves.T, is_open, capacity.tolist(), strict=True):
        model.add(build_dot_product(column, demand) <= limit * flag)
        for served in column:
            model.add_implication(served, flag)
    model.minimize(
        build_dot_product(serves, service_cost) + build_dot_product(is_open, opening_cost)
    )


def create_examinations(seed, exam_count=120, slot_count=22, student_count=1200):
    """Each student sits four exams of related subjects. Returns pairs and their student counts."""
    rng, shared = np.random.default_rng(seed), np.zeros((exam_count, exam_count), int)
    for start in rng.integers(exam_count, size=student_count):
        exams = (start + rng.choice(18, 4, replace=False)) % exam_count
        shared[np.ix_(exams, exams)] += 1
    pairs = np.argwhere(np.triu(shared, 1))
    return exam_count, slot_count, pairs, shared[*pairs.T]


def compute_proximity_costs(slot_count):
    """Carter's cost for a student with two exams that many slots apart."""
    return np.array([0] + [32 >> gap for gap in range(1, slot_count)])


def build_examinations(exam_count, slot_count, pairs, student_counts):
    model = lehr.Model()
    slot = model.integers("slot", exam_count, high=slot_count - 1)
    first, second = slot[pairs[:, 0]], slot[pairs[:, 1]]
    model.require(first != second, "clash")
    proximity = model.constant(compute_proximity_costs(slot_count))[abs(first - second)]
    model.minimize(student_counts @ proximity)
    return model


def add_sat_examinations(model, exam_count, slot_count, pairs, student_counts):
    slots = [model.new_int_var(0, slot_count - 1, "") for _ in range(exam_count)]
    costs = np.array([model.new_int_var(0, 16, "") for _ in pairs])
    for (a, b), cost in zip(pairs, costs, strict=True):
        gap = model.new_int_var(1, slot_count - 1, "")
        model.add_abs_equality(gap, slots[a] - slots[b])
        model.add_element(gap, compute_proximity_costs(slot_count).tolist(), cost)
    model.minimize(build_dot_product(costs, student_counts))


# At most this many cars with an option in each window of that length, as in CSPLib's problem 1.
STATIONS = (1, 2), (2, 3), (1, 3), (2, 5), (1, 5)


def create_car_sequence(seed, car_count=200, utilisation=0.96):
    """Whether each car has each option."""
    rng = np.random.default_rng(seed)
    columns = [rng.permutation(car_count) < utilisation * car_count * p / q for p, q in STATIONS]
    return (np.column_stack(columns),)


def build_car_sequence(options):
    model, excess = lehr.Model(), 0
    car_class, counts = np.unique(options, axis=0, return_counts=True)
    sequence = model.integers("sequence", len(options), high=len(counts) - 1)
    model.require(sequence.bincount() == counts, "demand")
    for column, (limit, length) in zip(car_class.T, STATIONS, strict=True):
        windows = np.arange(len(options) - length + 1)[:, None] + np.arange(length)
        load = model.constant(column)[sequence][windows].sum(axis=1)
        excess += np.maximum(load - limit, 0).sum()
    model.minimize(excess)
    return model


def add_sat_car_sequence(model, options):
    car_class, counts = np.unique(options, axis=0, return_counts=True)
    sequence, excesses = add_one_hot(model, len(options), len(counts)), []
    for column, count in zip(sequence.T, counts.tolist(), strict=True):
        model.add(sum(column) == count)
    for column, (limit, length) in zip(car_class.T, STATIONS, strict=True):
        has_option = add_booleans(model, len(options))
        for flag, row in zip(has_option, sequence, strict=True):
            model.add(flag == sum(row[column]))
        for start in range(len(options) - length + 1):
            excesses.append(model.new_int_var(0, length, ""))
            model.add(sum(has_option[start : start + length]) - limit <= excesses[-1])
    model.minimize(sum(excesses))


FAMILIES = {
    "Set cover": (create_set_cover, build_set_cover, add_sat_set_cover),
    "Facility location": (
        create_facility_location,
        build_facility_location,
        add_sat_facility_location,
    ),
    "Examinations": (create_examinations, build_examinations, add_sat_examinations),
    "Car sequencing": (create_car_sequence, build_car_sequence, add_sat_car_sequence),
}
