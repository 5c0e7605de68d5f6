"""Three classic engineering designs: constraints with no penalty weight to choose.

Each constraint function returns values that must not be above zero.
"""

import numpy as np
from scipy.optimize import NonlinearConstraint

import lehr


def compute_vessel_cost(x):
    shell, head, radius, length = x[0] / 16, x[1] / 16, x[2], x[3]
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return material + shell**2 * (3.1661 * length + 19.84 * radius)


def compute_vessel_constraints(x):
    shell, head, radius, length = x[0] / 16, x[1] / 16, x[2], x[3]
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return 0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume


def compute_spring_weight(x):
    wire, coil, turns = x
    return (turns + 2) * coil * wire**2


def compute_spring_constraints(x):
    wire, coil, turns = x
    shear = (4 * coil - wire) * coil / (12566 * (coil - wire) * wire**3) + 1 / (5108 * wire**2)
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil**2 * turns)
    return 1 - deflection, shear - 1, 1 - surge, (wire + coil) / 1.5 - 1


def compute_beam_cost(x):
    weld, length, height, width = x
    return 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)


def compute_beam_constraints(x):
    weld, length, height, width = x
    radius = np.hypot(length, weld + height) / 2
    inertia = 2 * np.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct, torsion = (
        6000 / (np.sqrt(2) * weld * length),
        6000 * (14 + length / 2) * radius / inertia,
    )
    shear = np.sqrt(direct**2 + direct * torsion * length / radius + torsion**2)
    buckling = 4.013 * 30e6 * height * width**3 / (6 * 14**2) * (1 - height * np.sqrt(0.625) / 28)
    stress, deflection = 504_000 / (width * height**2), 2.1952 / (width * height**3)
    return shear - 13_600, stress - 30_000, weld - width, deflection - 0.25, 6000 - buckling


def create_design(cost, constraint_function, bounds, integrality=None):
    constraints = NonlinearConstraint(constraint_function, -np.inf, 0)
    return cost, bounds, {"constraints": constraints, "integrality": integrality}


DESIGNS = {
    # Plates come in sixteenths of an inch.
    "pressure vessel": create_design(
        compute_vessel_cost,
        compute_vessel_constraints,
        [(1, 99), (1, 99), (10, 200), (10, 200)],
        [1, 1, 0, 0],
    ),
    "spring": create_design(
        compute_spring_weight, compute_spring_constraints, [(0.05, 2), (0.25, 1.3), (2, 15)]
    ),
    "welded beam": create_design(
        compute_beam_cost, compute_beam_constraints, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)]
    ),
}

if __name__ == "__main__":
    for name, (cost, bounds, options) in DESIGNS.items():
        result = lehr.minimize(cost, bounds, **options)
        print(f"{name}: {result.fun:.7g} at {result.x.round(5)}")
