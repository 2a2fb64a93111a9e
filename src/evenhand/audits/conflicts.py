"""Which criteria cannot hold together when base rates differ, shown in the user's own numbers."""

import math
from typing import Any

from evenhand.audits.words import Words, group_name
from evenhand.measure import rates
from evenhand.measure.comparison import Comparison
from evenhand.report.figures import percent


def conflict(comparison: Comparison, words: Words) -> dict[str, Any] | None:
    """What would follow if two groups with different base rates had the same error rates."""
    if rates.BASE_RATE not in comparison.terms.measures:
        return None
    gap = comparison.gap(rates.BASE_RATE)
    if not gap.real or gap.lead is None:
        return None
    high, low = gap.lead
    bases = [comparison.figure(rates.BASE_RATE, group).value for group in gap.lead]
    tpr, fpr = (comparison.figure(rate, high).value for rate in (rates.TPR, rates.FPR))
    selection = [base * tpr + (1 - base) * fpr for base in bases]
    if math.isnan(tpr + fpr) or not all(selection):
        return None
    ppv = [base * tpr / selected for base, selected in zip(bases, selection, strict=True)]
    first, second = group_name(comparison, high), group_name(comparison, low)
    rivals = [
        name
        for name, (a, b) in (("predictive_parity", ppv), ("demographic_parity", selection))
        if not math.isclose(a, b)
    ]
    if not rivals:
        return None
    lost = " and ".join(name.replace("_", " ") for name in rivals)
    return {
        "attributes": list(comparison.attributes),
        "groups": [comparison.where(high), comparison.where(low)],
        "base_rates": bases,
        "with_equal_odds": {"tpr": tpr, "fpr": fpr, "ppv": ppv, "selection_rate": selection},
        "equalized_odds_rules_out": rivals,
        "summary": (
            f"{percent(bases[0])} of the {first} group {words.had(True)}, "
            f"against {percent(bases[1])} of the {second} group. With such different base rates, "
            f"equalized odds cannot hold exactly together with {lost}."
        ),
        "explanation": (
            f"Suppose both groups had the {first} group's true positive rate ({percent(tpr)}) and "
            f"false positive rate ({percent(fpr)}), which is equalized odds. Of those "
            f"{words.verb}, {percent(ppv[0])} and {percent(ppv[1])} would then be people who "
            f"{words.had(True)}; predictive parity needs these to be equal. And "
            f"{percent(selection[0])} and {percent(selection[1])} would be {words.verb}; "
            "demographic parity needs these to be equal."
        ),
    }
