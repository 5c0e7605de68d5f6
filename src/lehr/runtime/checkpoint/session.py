"""One run's use of a checkpoint file, from locking and resuming to the last write."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from lehr.core.capabilities import convert_to_data, list_violations
from lehr.core.history import Frame, Row
from lehr.core.method import Method
from lehr.core.options import Options
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.core.result import Result
from lehr.core.states import are_equal
from lehr.runtime.checkpoint import files, schema, snapshots
from lehr.runtime.checkpoint.codec import decode_data
from lehr.runtime.checkpoint.fields import Context, Json, check_field, locate_errors
from lehr.runtime.checkpoint.identity import Identity, check_probes
from lehr.runtime.checkpoint.migrations import migrate_document
from lehr.runtime.checkpoint.writer import Writer
from lehr.runtime.driver import Driver

_MAX_PROBED_CHAINS = 4
_ROUNDING_TOLERANCE = 1e-11  # another processor may round differently
_MIGRATED_VIOLATION_TOLERANCE = 1e-4  # and another release may have other constraint tolerances


class Checkpoint:
    """Holds the file's lock until `close`. `header` is empty unless there is a run to resume."""

    def __init__(self, problem: ProblemSpec, options: Options, method: str | Method) -> None:
        assert options.checkpoint is not None
        self._display_path, self._problem, self._options = (
            os.fspath(options.checkpoint),
            problem,
            options,
        )
        path = Path(self._display_path).resolve()
        self._writer = Writer(path)
        self.header: dict[str, Json] = {}
        self._document: Json = {}
        with ExitStack() as stack:
            lock_error = stack.enter_context(files.lock_file(path))
            self._identity = Identity(problem, options, method)
            with self._reject_on_error():
                if contents := files.read_checkpoint(path):
                    self._open_document(contents)
            if lock_error and not self.is_finished:  # a finished run is only read
                raise lock_error
            self._lock = stack.pop_all()

    def _open_document(self, contents: files.Contents) -> None:
        self._context = Context(contents.arrays)
        with locate_errors("run.json"):
            self._document = migrate_document(contents.document, self._context)
            self.header = schema.HEADER.decode(self._document, None, self._context)
        self._identity.check_header(self.header)

    @property
    def is_finished(self) -> bool:
        return "result" in self._document

    @contextmanager
    def _reject_on_error(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(
                f"cannot resume from {self._display_path}: {error}. The file is unchanged: choose "
                "another path, or delete it to start a new run"
            ) from None

    def get_best_data(self) -> object:
        """The best stored solution, as decoded JSON that is not yet validated."""
        with self._reject_on_error(), locate_errors("probes"):
            return decode_data(self._document["probes"][1]["x"], None, self._context)

    def attach_space(self, space: Space, first_start: Solution, seed: int) -> None:
        """Validate the stored solutions against `space`. `first_start` is that of chain 0."""
        self._space, self._seed = space, seed
        self._first_start = first_start._replace(state=space.decode_state(first_start.state))
        # Rejects an unstorable state early.
        schema.PROBES.encode([self._first_start], self._bind_context(Context()))
        if self.header:
            with self._reject_on_error():
                self._probes = self._read_probes(self._bind_context(self._context))

    def _bind_context(self, context: Context) -> Context:
        context.space, context.example_solution = self._space, self._first_start.state
        return context

    def _read_probes(self, context: Context) -> list[Solution]:
        with locate_errors("probes"):
            stored = schema.PROBES.decode(self._document["probes"], [], context)
            check_field(len(stored) > 1, len(stored), "a start and a best solution")
        probes = [Solution(**probe) for probe in stored]
        to_data = partial(convert_to_data, self._space)
        if self.header["has_x0"] and not are_equal(
            to_data(probes[0].state), to_data(self._first_start.state)
        ):
            raise ValueError("its run has another x0")
        return probes

    def _check_probes(self) -> None:
        """Only where the fingerprint is incomplete: another release may scale other costs."""
        is_unverified = (
            self._context.is_migrated and self._problem._list_parts_changed_since_format_1()
        )
        if not is_unverified and not self._problem._calls_user_code:
            return
        # A running cost is a sum of deltas, and so carries more rounding.
        best_tolerance = _ROUNDING_TOLERANCE if self.is_finished else self._space.drift_tolerance
        min_violation_tolerance = _MIGRATED_VIOLATION_TOLERANCE * self._context.is_migrated
        cost_tolerances = [_ROUNDING_TOLERANCE] + [best_tolerance] * (len(self._probes) - 1)
        tolerances = [(t, max(t, min_violation_tolerance)) for t in cost_tolerances]
        check_probes(self._space, self._probes, tolerances, self._problem._get_cost_sign())

    def restore_search(self, driver: Driver) -> None:
        with self._reject_on_error():
            self._check_probes()
            with locate_errors("running"):
                snapshots.restore_running(
                    self._document["running"], self.header["nfev"], driver, self._context
                )

    def load_result(self) -> Result:
        with self._reject_on_error():
            self._check_probes()
            with locate_errors("result"):
                result = snapshots.decode_result(
                    self._document["result"],
                    self._context,
                    x=self._probes[1].state,
                    problem=self._problem,
                    **{name: self.header[name] for name in ("seed", "nfev", "elapsed")},
                )
        if self._context.is_migrated:
            result = self._recompute_violations(result)
        if self._options.record and not result.frames:
            last_row = Row(*(getattr(result.history, name)[-1].item() for name in Row._fields))
            result.frames.append(Frame(last_row, result.x, result.x))
        return result

    def _recompute_violations(self, result: Result) -> Result:
        """Another release may have reported the solution as feasible under a looser tolerance."""
        state = self._space.encode_solution(result.x)
        violations = list_violations(self._space, state)
        violation = sum(violations.values()) or self._space.score(state).violation
        return replace(result, violation=violation, violations=violations)

    def offer_snapshot(self, driver: Driver, force: bool) -> None:
        self._writer.offer_snapshot(partial(self._take_snapshot, driver), force)

    def _take_snapshot(self, driver: Driver) -> files.Contents:
        context, setup, search = self._bind_context(Context()), driver.setup, driver.search
        indices = [
            driver.find_best_chain(),
            *range(min(len(search.chains), _MAX_PROBED_CHAINS - 1)),
        ]
        bests = [
            best._replace(state=self._space.decode_state(best.state))
            for best in map(search.copy_best, dict.fromkeys(indices))
        ]
        document = self._encode_common(
            bests, len(setup.starts), setup.budget.spent_evals, setup.budget.elapsed, context
        )
        document["running"] = snapshots.encode_running(driver, context)
        return files.Contents(document, context.arrays)

    def store_result(self, result: Result, chain_count: int) -> None:
        context = self._bind_context(Context())
        best = Solution(result.x, self._problem._get_cost_sign() * result.fun, result.violation)
        document = self._encode_common([best], chain_count, result.nfev, result.elapsed, context)
        document["result"] = snapshots.encode_result(result, context)
        self._writer.offer_snapshot(lambda: files.Contents(document, context.arrays), force=True)

    def _encode_common(
        self, bests: list[Solution], chain_count: int, nfev: int, elapsed: float, context: Context
    ) -> Json:
        if self._writer.latest is None:
            self._identity.ignore_volatile_data()
        counts = {"seed": self._seed, "chain_count": chain_count, "nfev": nfev, "elapsed": elapsed}
        document = schema.HEADER.encode(self._identity.build_header() | counts, context)
        return document | {"probes": schema.PROBES.encode([self._first_start, *bests], context)}

    def close(self, has_failed: bool) -> str:
        """Write the last snapshot. Returns a note for the result's message if that failed.

        After a failure in the user's code, a repaired version of the code may resume the run.
        """
        with self._lock:
            if self._writer.latest is not None:
                self._identity.ignore_volatile_data()
                if has_failed:
                    self._identity.ignore_names("code")
                self._writer.flush(fingerprint=self._identity.build_header()["fingerprint"])
        failure = self._writer.failure
        return "" if failure is None else f"The checkpoint could not be saved: {failure.strerror}."
