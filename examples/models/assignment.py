"""Quadratic assignment: put departments on sites, so that those with much traffic are close."""

import numpy as np

import lehr


def build_assignment(flow, distance):
    m = lehr.Model()
    site = m.permutation("site", len(flow))
    m.minimize((flow * m.constant(distance)[site[:, None], site[None, :]]).sum())
    return m


if __name__ == "__main__":
    sites = np.indices((4, 5)).reshape(2, -1).T
    distance = np.abs(sites[:, None] - sites).sum(axis=2)
    flow = np.random.default_rng(0).poisson(0.8, distance.shape)
    result = lehr.solve(build_assignment(flow, distance), time_limit=0.2)
    print(f"Traffic times distance: {result.fun:.0f}. The department on each site:")
    print(np.argsort(result.x["site"]).reshape(4, 5))
