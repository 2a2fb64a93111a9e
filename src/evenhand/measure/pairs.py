"""Limits on the difference and the ratio between two groups, from each group's own margins.

This is the method of variance estimates recovery, which for Wilson margins is Newcombe's. Only
lower limits are needed: the upper limit of a pair is the lower limit of the pair reversed.
"""

from dataclasses import dataclass

import numpy as np

from evenhand.measure.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Reach:
    """Figures with the distance down and up to their limits, as measures by groups."""

    value: Floats
    down: Floats
    up: Floats

    def floors(self, first: object, second: object) -> tuple[Floats, Floats]:
        """Lower limits of first - second and first / second. Each argument indexes the arrays."""
        a, down, b, up = self.value[first], self.down[first], self.value[second], self.up[second]  # type: ignore[call-overload]
        down2, up2 = down * down, up * up
        slack = np.maximum(a * a - down2, 0)
        divisor = a * b + np.sqrt(up2 * slack + down2 * b * b)
        with np.errstate(divide="ignore"):
            return a - b - np.sqrt(down2 + up2), slack / np.where(slack == 0, 1, divisor)

    def all_floors(self) -> tuple[Floats, Floats]:
        """`floors` for every ordered pair, as measures by first group by second group."""
        return self.floors(np.s_[:, :, None], np.s_[:, None, :])


def contenders(near: Reach, far: Reach, always: Bools) -> Ints:
    """For each measure, the few groups that can be in the pair with the most extreme limit.

    A group that two others beat on both its figure and its limit cannot be: one of the two
    could take its place in any pair. This is what makes thousands of groups quick.
    """
    value = near.value
    limits = value - near.down, value + far.up, value + near.up, value - far.down
    keep = always.copy()
    for sign, pair in ((1, limits[:2]), (-1, limits[2:])):
        order = np.argsort(-sign * value, axis=1, kind="stable")
        for limit in pair:
            height = np.take_along_axis(np.nan_to_num(sign * limit, nan=-np.inf), order, axis=1)
            on_front = np.zeros_like(keep)
            for _ in range(2):
                record = np.maximum.accumulate(height, axis=1)
                on_front[:, 0] = True
                on_front[:, 1:] |= height[:, 1:] > record[:, :-1]
                height[on_front] = -np.inf
            keep[np.nonzero(on_front)[0], order[on_front]] = True
    return np.argsort(~keep, axis=1, kind="stable")[:, : keep.sum(axis=1).max()]
