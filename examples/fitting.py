"""Fit two decays to data, with no initial guess, though their rates differ by decades."""

import numpy as np

import lehr


def compute_decays(t, first_amplitude, first_rate, second_amplitude, second_rate):
    return first_amplitude * np.exp(-first_rate * t) + second_amplitude * np.exp(-second_rate * t)


def compute_squared_error(parameters, t, observed):
    return np.sum((compute_decays(t, *parameters) - observed) ** 2)


if __name__ == "__main__":
    t = np.geomspace(0.01, 1000, 80)
    observed = compute_decays(t, 3, 5, 1, 0.02) + np.random.default_rng(0).normal(0, 0.02, len(t))
    amplitude, rate = (0, 10), (1e-4, 1e3)
    result = lehr.minimize(
        compute_squared_error, [amplitude, rate] * 2, args=(t, observed), log=[0, 1] * 2
    )
    print(f"Squared error: {result.fun:.4f}. Amplitudes and rates: {result.x.round(3)}")
