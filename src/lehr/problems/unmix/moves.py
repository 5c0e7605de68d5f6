"""Moves that replace one or two parts of a mixture, and the crossover of two mixtures."""

from math import inf
from typing import NamedTuple

from lehr.backends.numba.kernel import Kernel
from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import are_equal, get_state, restore_backup
from lehr.core.types import FloatArray, IntArray, RandomStream
from lehr.numerics.linalg import add_scaled, combine_rows
from lehr.problems.unmix.losses import Loss, MixtureData

_PAIR_PROBABILITY = 0.5
_NONE = -1
_CANCELLATION_RATIO = 1e12  # of squared norms, at which an updated sum has lost six digits

Move = tuple[int, int, int, int]  # the removed and the added part, then a second pair or _NONE


class Mixture(NamedTuple):
    counts: IntArray
    total: FloatArray  # counts @ parts
    gram_product: FloatArray  # gram @ counts


@register_jitable
class Replacements(NamedTuple):
    """Selects added parts by `estimate_fitness`, which needs no pass over the bins.

    `product` and `norm` are the inner products of the trial's total with `observed` and itself.
    """

    loss: Loss
    replace_count: int  # 1, 2, or 0 for a random choice
    trial: Mixture  # the result of the last `try_move`

    def try_move(
        self, mixture: Mixture, rng: RandomStream, cost: float
    ) -> tuple[Move, float, float]:
        trial, data = self.trial, self.loss.data
        active_count, product, norm = 0, 0.0, 0.0
        for part, count in enumerate(mixture.counts):
            trial.counts[part], trial.gram_product[part] = count, mixture.gram_product[part]
            active_count += count > 0
            product += count * data.observed_products[part]
            norm += count * mixture.gram_product[part]
        is_pair = self.replace_count == 2 or (
            self.replace_count == 0 and rng.next() < _PAIR_PROBABILITY
        )
        removed, second_removed, second_added = self.draw_active(active_count, rng), _NONE, _NONE
        product, norm = self.update_count(removed, -1, product, norm)
        active_count -= trial.counts[removed] == 0
        if is_pair and active_count:
            second_removed = self.draw_active(active_count, rng)
            product, norm = self.update_count(second_removed, -1, product, norm)
            second_added = self.select_replacement(removed, second_removed, product, norm, rng)
            product, norm = self.update_count(second_added, 1, product, norm)
        added = self.select_replacement(removed, second_removed, product, norm, rng)
        _, norm = self.update_count(added, 1, product, norm)
        # Without a second replacement both rows are 0, and cancel.
        old_row, new_row = max(second_removed, 0), max(second_added, 0)
        for column, value in enumerate(mixture.total):
            value += data.parts[added, column] - data.parts[removed, column]
            trial.total[column] = value + (
                data.parts[new_row, column] - data.parts[old_row, column]
            )
        removed_norm = data.gram[removed, removed] + data.gram[old_row, old_row] * (
            second_removed != _NONE
        )
        if removed_norm > _CANCELLATION_RATIO * abs(norm):
            _compute_sums(data, trial)
        loss = self.loss.compute_loss(trial.total, trial.counts)
        return (removed, added, second_removed, second_added), loss, 0.0

    def draw_active(self, active_count: int, rng: RandomStream) -> int:
        """A uniform draw among the `active_count` parts whose count is positive."""
        part, rank = -1, int(rng.next() * active_count)
        while rank >= 0:
            part += 1
            rank -= self.trial.counts[part] > 0
        return part

    def update_count(
        self, part: int, delta: int, product: float, norm: float
    ) -> tuple[float, float]:
        """Add a `delta` of 1 or -1 to a count. Returns the new `product` and `norm`."""
        trial, data = self.trial, self.loss.data
        norm += 2 * delta * trial.gram_product[part] + data.gram[part, part]
        trial.counts[part] += delta
        add_scaled(trial.gram_product, delta, data.gram[part])
        return product + delta * data.observed_products[part], norm

    def select_replacement(
        self, removed: int, second_removed: int, product: float, norm: float, rng: RandomStream
    ) -> int:
        """Tournament selection, with a random size from one to three times the number of parts."""
        data, part_count = self.loss.data, len(self.trial.counts)
        best_part, best_fitness = (removed + 1) % part_count, -inf
        for _ in range(int((3.0 * part_count) ** (1 - rng.next() ** 2))):
            part = int(rng.next() * part_count)
            new_norm = norm + 2 * self.trial.gram_product[part] + data.gram[part, part]
            fitness = self.loss.estimate_fitness(product + data.observed_products[part], new_norm)
            if fitness > best_fitness and part != removed and part != second_removed:
                best_part, best_fitness = part, fitness
        return best_part

    def accept_move(self, mixture: Mixture, move: Move) -> None:
        restore_backup(mixture, self.trial)

    def revert_move(self, mixture: Mixture, move: Move) -> Mixture:
        return mixture

    def replay_move(self, mixture: Mixture, move: Move) -> None:
        """Never called: copying a mixture costs no more than a move."""

    def same(self, first: Mixture, second: Mixture) -> bool:
        return are_equal(first.counts, second.counts)

    def cross(
        self, state_buffer: Mixture, mate: Mixture, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        """Keep the parents' common parts, and take about half of the others from `mate`."""
        child, part_count = get_state(state_buffer, CURRENT), len(mate.counts)
        counts, target = child.counts, int(rng.next() * part_count)
        for source in range(part_count):
            surplus = int(rng.next() * (max(counts[source] - mate.counts[source], 0) + 1))
            while surplus:
                moved_count = min(surplus, max(mate.counts[target] - counts[target], 0))
                counts[source] -= moved_count
                counts[target] += moved_count
                surplus, target = surplus - moved_count, (target + 1) % part_count
        return _evaluate_mixture(self.loss, child), 0.0


@register_jitable
def _compute_sums(data: MixtureData, mixture: Mixture) -> None:
    combine_rows(mixture.total, data.parts, mixture.counts)
    combine_rows(mixture.gram_product, data.gram, mixture.counts)


@register_jitable
def _evaluate_mixture(loss: Loss, mixture: Mixture) -> float:
    """Recompute the derived fields of `mixture` from its counts, and return its loss."""
    _compute_sums(loss.data, mixture)
    return loss.compute_loss(mixture.total, mixture.counts)


EVALUATE_MIXTURE = Kernel(_evaluate_mixture)
