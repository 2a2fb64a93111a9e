"""Chances of being drawn that favour the rare rows of any embedding, with no group labels."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtri, softmax
from scipy.stats import rankdata

from evenhand.errors import InputError, unknown
from evenhand.measure.arrays import Floats, off_device
from evenhand.measure.options import require_count, require_number
from evenhand.neural.resampling import Resampling, effective_size

FORMULAS = ("tempered", "product", "maximum")
_USUAL_SHARE, _FEWEST_ROWS = 0.06, 200
#: This share of the tempered draws is even, so that common rows are not forgotten.
_EVEN_SHARE = 0.1


@dataclass(frozen=True)
class LatentSampler:
    """Weighs rows by histograms of their embeddings. Calling it gives a `Resampling`.

    Args:
        formula: "product" is the paper's: 1 / (Q + alpha), multiplied over the columns, where Q
            is the share of rows in the same bin. It collapses onto a few rows if there are many
            columns. "maximum" takes each row's largest normalised factor instead, and does
            little. "tempered" ranks rows by the product over the leading principal directions,
            and spreads the chances over the ranks as unevenly as `effective_share` allows.
        effective_share: For "tempered", the effective sample size as a share of the rows. By
            default it is 6%, but at least 200 rows or half of them.
        directions: For "tempered", how many principal directions get a histogram.
        bins: The bins in each histogram.
        alpha: Added to each bin's share. A smaller one favours the rarest bins more.

    >>> embeddings = np.random.default_rng(0).normal(size=(1000, 16))
    >>> embeddings[:20, :4] += 5
    >>> resampling = LatentSampler()(embeddings)
    >>> resampling.shares(["rare"] * 20 + ["common"] * 980)["rare"][1] > 0.06
    True
    """

    formula: Literal["tempered", "product", "maximum"] = "tempered"
    effective_share: float | None = None
    directions: int = 8
    bins: int = 10
    alpha: float = 0.001

    def __post_init__(self) -> None:
        if self.formula not in FORMULAS:
            raise unknown("There is no formula", str(self.formula), FORMULAS)
        if self.effective_share is not None:
            require_number("effective_share", self.effective_share, 1e-9, 1, "above 0, at most 1")
        require_number("alpha", self.alpha, 0, 1e9, "0 or more, like 0.001")
        require_count("directions", self.directions)
        require_count("bins", self.bins)

    def __call__(self, embeddings: ArrayLike, difficulty: ArrayLike | None = None) -> Resampling:
        """`difficulty`, such as each row's loss, counts as much as rarity when tempering.

        It may have several columns, each of which counts that much.
        """
        rarity = self.rarity(embeddings)
        if self.formula != "tempered":
            return Resampling.of(softmax(rarity))
        need = normal_scores(rarity)
        if difficulty is not None:
            columns = _matrix(difficulty, "difficulty")
            if len(columns) != len(need):
                raise InputError(f"difficulty has {len(columns):,} rows, and needs {len(need):,}.")
            need += normal_scores(columns).sum(axis=1)
        return Resampling.of(self.temper(need))

    def rarity(self, embeddings: ArrayLike) -> Floats:
        """The logarithm of each row's weight under the formula, before any tempering."""
        columns = _matrix(embeddings, "embeddings")
        if self.formula == "tempered":
            # The product assumes unrelated columns, and each idle column adds only noise to it.
            columns = (columns - columns.mean(axis=0)) @ principal_axes(columns, self.directions)
        factors = np.empty_like(columns)
        for at, values in enumerate(columns.T):
            edges = np.linspace(values.min(), values.max(), self.bins + 1)
            place = np.digitize(values, edges[1:-1])
            factors[:, at] = 1 / (np.bincount(place)[place] / len(values) + self.alpha)
        if self.formula == "maximum":
            factors = (factors / factors.sum(axis=0)).max(axis=1, keepdims=True)
        rarity: Floats = np.log(factors).sum(axis=1)
        return rarity

    def temper(self, need: Floats) -> Floats:
        """Chances that grow with the rank of `need`, and have the wanted effective sample size.

        Ranks keep the oddest row, which is often a wrong label, from taking over: no row is drawn
        much more than 2.3 / effective_share times as often as in even sampling.
        """
        rank = rankdata(need) / len(need)
        share = self.effective_share or max(_USUAL_SHARE, min(_FEWEST_ROWS / len(need), 0.5))

        def chances(slope: float) -> Floats:
            tilted: Floats = softmax(slope * rank)
            return (1 - _EVEN_SHARE) * tilted + _EVEN_SHARE / len(need)

        def spare(slope: float) -> float:
            return effective_size(chances(slope)) / len(need) - share

        # Without ties the slope is about 2 / share. With many ties, none may be steep enough.
        slope = 0 if spare(0) <= 0 else 4 / share
        if spare(slope) < 0 < slope:
            slope = brentq(spare, 0, slope)
        return chances(slope)


def principal_axes(rows: Floats, most: int) -> Floats:
    """Columns that project centred rows on their leading directions, with unit variance."""
    centred = rows - rows.mean(axis=0)
    variances, axes = (a[..., ::-1][..., :most] for a in np.linalg.eigh(centred.T @ centred))
    real = variances > 1e-12 * variances[0]
    return axes[:, real] / np.sqrt(variances[real] / len(rows))  # type: ignore[no-any-return]


def normal_scores(values: Floats) -> Floats:
    """Each column's ranks on a bell curve, so that signals in any units can be added."""
    return ndtri(rankdata(values, axis=0) / (len(values) + 1))


def _matrix(given: Any, name: str) -> Floats:
    try:
        values = np.asarray(off_device(given)).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, with one row for each example.") from error
    if values.ndim not in (1, 2) or not values.size or not np.isfinite(values).all():
        raise InputError(
            f"{name} must be a matrix with a row for each example, and no NaN or infinity; its "
            f"shape is {values.shape}."
        )
    return values.reshape(len(values), -1)
