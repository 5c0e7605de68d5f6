"""A staff roster with cover and rest constraints that minimizes the preference cost."""

import numpy as np

import lehr

OFF, EARLY, LATE, NIGHT = range(4)


def build_roster(cover, dislike):
    """`cover[day]` is the staff for each working shift; `dislike[person, day, shift]` a cost."""
    people, days, _ = dislike.shape
    m = lehr.Model()
    shift = m.integers("shift", (people, days), low=OFF, high=NIGHT)
    works = shift != OFF

    m.require((shift[:, :, None] == [EARLY, LATE, NIGHT]).sum(axis=0) >= cover, "cover")
    m.require((shift[:, 1:] >= shift[:, :-1]) | ~works[:, 1:], "no earlier shift the next day")
    windows = np.arange(days - 5)[:, None] + np.arange(6)
    m.require(works[:, windows].sum(axis=2) <= 5, "at most five days running")
    m.require(works.sum(axis=1) <= days * 5 // 7, "five days a week")
    m.require((shift == NIGHT).sum(axis=1) <= days // 4, "few nights")

    person, day = np.indices(shift.shape)
    m.minimize(m.constant(dislike)[person, day, shift].sum())
    return m


def create_random_ward(people, days, seed=0):
    rng = np.random.default_rng(seed)
    cover = np.rint(people * rng.uniform(0.9, 1.1, (days, 3)) * [0.3, 0.22, 0.15]).astype(int)
    return cover, rng.integers(0, 10, (people, days, 4)) * [0, 1, 1, 1]


if __name__ == "__main__":
    result = lehr.solve(build_roster(*create_random_ward(people=12, days=28)), time_limit=0.5)
    print(f"Dislike: {result.fun:.0f}. Violated constraints: {result.violations or 'none'}")
    for row in result.x["shift"]:
        print("".join(".ELN"[shift] for shift in row))
