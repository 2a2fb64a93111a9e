"""The parts of an audit's page that say how it was done."""

from evenhand.audits.result import Audit
from evenhand.measure import rates
from evenhand.measure.rates import Rate
from evenhand.report.blocks import Bullets, Section, Table


def accounting(audit: Audit) -> Section:
    counts, read = audit.tidy.counts, audit.tidy.rows_read
    plan, used = counts.plan, audit.tidy.rows_used
    rows = {
        "Read": read,
        f"Left out, with no {plan.output}" + " or a count of 0" * bool(plan.count): read - used,
        "Used": used,
    }
    if plan.label is not None:
        rows[f"Used, but with {plan.label} blank"] = int(counts.rows[~counts.label.known].sum())
    for name in plan.groups:
        blank = counts.rows[~counts.attributes[name].known].sum()
        rows[f"Used, but with {name} blank, so outside its comparisons"] = int(blank)
    return Section(
        "Every row", [Table(["Rows", "Number"], [[k, f"{n:,}"] for k, n in rows.items()])]
    )


def method(audit: Audit) -> Section:
    confidence = audit.terms.limits.confidence
    sure, chance = f"{100 * confidence:g}%", f"{100 * (1 - confidence):.3g}%"
    measures = audit.terms.measures
    points = [
        f"Fail means that, with {sure} confidence, some two groups are further apart than the "
        "limits allow. Pass means that, with the same confidence, no two are. Anything else is "
        "inconclusive.",
        "Comparing many groups on many criteria throws up large gaps by luck alone. The intervals "
        "on differences are widened for every comparison on this page together, so a model that "
        f"treats groups alike gets any fail at all in at most {chance} of audits.",
        "Each finding names the pair of groups with the strongest evidence, which need not be the "
        "pair that lies furthest apart.",
    ]
    if any(isinstance(measure, Rate) for measure in measures):
        points.append(
            "A rate's interval is Wilson's. Differences and ratios combine two groups' limits by "
            "Newcombe's method, with exact binomial limits on the side that can lead to a fail. "
            "A rate of 0 out of 0 is undefined, and never passes."
        )
    if "metric" in audit.options:
        points.append("The metric's spread in each group comes from a bootstrap.")
    elif not all(isinstance(measure, Rate) or measure is rates.AUC for measure in measures):
        points.append("A mean's interval is Student's, widened for small groups that look uniform.")
    if audit.plan.weight is not None:
        points.append("Figures are weighted, and intervals use the effective sample size.")
    if audit.control:
        points.append(
            "Strata are pooled with Mantel and Haenszel's weights and test. The strata's verdicts "
            "share an allowance for error of their own."
        )
    points += [
        "Rows are taken to be independent people, drawn from those on whom the model is used, and "
        "their recorded outcomes are taken as true. A gap shows that groups fare differently. It "
        "does not show why, nor whether that is lawful.",
        "This page holds figures for groups only, and no row of the data.",
    ]
    return Section("Method", [Bullets(points)])
