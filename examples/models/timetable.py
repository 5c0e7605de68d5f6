"""A school's week with no conflicts and the fewest gaps in each class's day."""

import numpy as np

import lehr

DAYS, PERIODS = 5, 6


def build_timetable(group, teacher, subject):
    """Each argument has a number for each lesson."""
    m = lehr.Model()
    slot = m.integers("slot", len(group), high=DAYS * PERIODS - 1)
    for index in np.unique(teacher):
        m.require(slot[teacher == index].all_different(), "teacher conflict")
    gaps = 0
    for index in np.unique(group):
        busy = slot[group == index].bincount().reshape(DAYS, PERIODS)
        m.require(busy <= 1, "class conflict")
        # Each block of lessons after a day's first follows a gap.
        block_count = busy[:, 0] + (busy[:, 1:] > busy[:, :-1]).sum(axis=1)
        gaps += np.maximum(block_count - 1, 0).sum()
        for subject_index in np.unique(subject):
            day = slot[(group == index) & (subject == subject_index)] // PERIODS
            m.require(day.all_different(), "a subject twice in a day")
    m.minimize(gaps)
    return m


if __name__ == "__main__":
    group, subject, _ = np.indices((4, 6, 4)).reshape(3, -1)
    result = lehr.solve(build_timetable(group, subject, subject), time_limit=5)
    print(f"Gaps: {result.fun:.0f}. Violated constraints: {result.violations or 'none'}")
    weeks = np.full((4, DAYS * PERIODS), ".")
    weeks[group, result.x["slot"]] = np.array(list("ABCDEF"))[subject]
    for week in weeks:
        print(*map("".join, week.reshape(DAYS, PERIODS)))
