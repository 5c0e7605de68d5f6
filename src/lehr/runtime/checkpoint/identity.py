"""The checks that a checkpoint belongs to this run: its settings, fingerprint and probes."""

import re
from math import isclose, isfinite

from lehr.core.method import Method
from lehr.core.options import Options
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.runtime.checkpoint.fields import Json
from lehr.runtime.checkpoint.fingerprint import CODE_KEY, compute_fingerprint
from lehr.runtime.checkpoint.migrations import compute_format_1_digest

_OPTION_NAMES = ("time_limit", "max_evals", "target", "patience", "chains")
_NOISE_TRIALS = 12


class Identity:
    """What must be equal for a run to resume another. A mismatch raises ValueError."""

    def __init__(self, problem: ProblemSpec, options: Options, method: str | Method) -> None:
        self._problem, self._seed = problem, options.seed
        self._digests = compute_fingerprint(self._get_parts())
        self._ignored = options.checkpoint_ignore
        self.ignore_names(*self._ignored)
        self._has_x0 = options.x0 is not None
        self._settings = {
            # A schedule's address differs from one process to the next.
            "method": re.sub(" at 0x[0-9a-fA-F]+", "", str(getattr(method, "label", method))),
            "keep": options.keep or 0,
            "jit": bool(options.jit),
            **{name: getattr(options, name) for name in _OPTION_NAMES},
        }

    def _get_parts(self) -> dict[str, object]:
        return {"maximize": self._problem._get_cost_sign(), **self._problem._get_identity()}

    def build_header(self) -> dict[str, object]:
        return {
            "problem": type(self._problem).__name__,
            "fingerprint": {"algorithm": 2, "digests": self._digests},
            "settings": self._settings,
            "has_x0": self._has_x0,
        }

    def ignore_names(self, *names: str) -> None:
        """Leave these variables, and their members, out of the fingerprint."""
        self._digests = {k: v for k, v in self._digests.items() if not _has_ancestor(k, names)}

    def ignore_volatile_data(self) -> None:
        """Leave out what the run has changed, such as a call counter or a cache."""
        if self._problem._calls_user_code:
            current = compute_fingerprint(self._get_parts())
            self._digests = {k: v for k, v in self._digests.items() if current.get(k) == v}

    def check_header(self, stored: dict[str, Json]) -> None:
        if stored["problem"] != type(self._problem).__name__:
            raise ValueError(f"it belongs to another problem, a {stored['problem']!r}")
        self._check_fingerprint(**stored["fingerprint"])
        settings = stored["settings"] | {"seed": stored["seed"]}
        expected = self._settings | ({} if self._seed is None else {"seed": self._seed})
        for name, value in expected.items():
            if settings[name] != value:
                raise ValueError(f"its run has {name}={settings[name]!r}, not {value!r}")
        if stored["has_x0"] != self._has_x0:
            raise ValueError("its run has another x0")

    def _check_fingerprint(self, algorithm: int, digests: dict[str, str]) -> None:
        current = self._digests
        if algorithm == 1:
            changed, parts = self._problem._list_parts_changed_since_format_1(), self._get_parts()
            names = (digests.keys() & parts.keys()).difference(changed)
            current = {name: compute_format_1_digest(parts[name]) for name in names}
        else:  # names that the stored run excluded as volatile stay excluded
            self._digests = {k: v for k, v in current.items() if k in digests or k == CODE_KEY}
        for name, digest in digests.items():
            if current.get(name, digest) != digest and not _has_ancestor(name, self._ignored):
                label = name.removesuffix(CODE_KEY.removeprefix("code"))
                hint = f" (if that does not affect the cost, pass checkpoint_ignore=[{label!r}])"
                raise ValueError(
                    f"it belongs to another problem, or the problem's {label!r} has changed"
                    + hint * (CODE_KEY in digests)
                )


def _has_ancestor(name: str, ancestors: tuple[str, ...]) -> bool:
    return any(re.match(rf"{re.escape(ancestor)}($|[.\[ ])", name) for ancestor in ancestors)


def _is_close(stored: float, actual: float, tolerance: float, scale: float) -> bool:
    return isclose(stored, actual, rel_tol=tolerance, abs_tol=tolerance * scale / 100)


def check_probes(
    space: Space, probes: list[Solution], tolerances: list[tuple[float, float]], sign: float
) -> None:
    """Score stored solutions again, which detects changes that no fingerprint covers.

    `tolerances` are relative, for the cost and the violation of each probe.
    """
    scale = abs(probes[0].cost) if isfinite(probes[0].cost) else 0.0
    for probe, (cost_tolerance, violation_tolerance) in zip(probes, tolerances, strict=True):
        state = space.encode_solution(probe.state)
        try:
            actual = space.score(state)
        except LookupError as error:
            raise ValueError(f"a stored solution does not fit the problem: {error!r}") from None
        if _is_close(probe.cost, actual.cost, cost_tolerance, scale) and _is_close(
            probe.violation, actual.violation, violation_tolerance, 1.0
        ):
            continue
        if any(space.score(state).rank != actual.rank for _ in range(_NOISE_TRIALS)):
            return  # a noisy cost gives no evidence
        raise ValueError(
            f"a stored solution had the value {sign * probe.cost:.15g} and the violation "
            f"{probe.violation:.6g}, but now has {sign * actual.cost:.15g} and "
            f"{actual.violation:.6g}, so the problem or its data has changed"
        )
