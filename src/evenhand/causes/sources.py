"""The seven sources of bias: where each enters, how it is checked, and what helps."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import People
from evenhand.causes import (
    algorithmic,
    emergent,
    evaluation,
    historical,
    human,
    label_noise,
    missing,
    proxies,
    representation,
)


@dataclass(frozen=True)
class Check:
    """One function's part in a diagnosis."""

    name: str
    run: Callable[[People], Evidence]
    #: The roles that it needs, as `People.has` names them.
    needs: tuple[str, ...]
    #: Options of which it needs at least one.
    one_of: tuple[str, ...] = ()

    def allowed(self, people: People) -> bool:
        has_option = not self.one_of or any(option in people.given for option in self.one_of)
        return has_option and all(map(people.has, self.needs))


@dataclass(frozen=True)
class Source:
    """One way in which bias gets into a system."""

    name: str
    stage: str
    question: str
    checks: tuple[Check, ...]
    #: The data that its checks need.
    needs: str
    mitigation: str


SOURCES = (
    Source(
        "historical",
        "data",
        "Do the labels themselves differ by group?",
        (Check("label gaps", historical.of_people, ("label",)),),
        "the true outcome (--label COL)",
        "Decide first whether the labels can be trusted (see evenhand choose). If not, find a "
        "better outcome to predict, or train with Reweighing or Massaging.",
    ),
    Source(
        "representation",
        "data",
        "Is each group's share of the data near its share of the population?",
        (Check("representation", representation.of_people, (), ("population",)),),
        "the size of each group among those whom the model will serve (--population)",
        "Collect more from the groups that lack rows. Meanwhile train with CellBalancing, or "
        "DBVAE for images. No weight can stand in for an absent group.",
    ),
    Source(
        "measurement",
        "data",
        "Are the features recorded alike for all, and do they give the group away?",
        (
            Check("missing values", missing.of_people, ("features",)),
            Check("proxies", proxies.of_people, ("features",)),
            Check("label sensitivity", label_noise.of_people, ("label",)),
        ),
        "the columns that the model sees (--feature COL)",
        "Drop a proxy that the task does not need, or repair it with DisparateImpactRemover or "
        "ConceptEraser. If values are missing, mend the cause before filling them in.",
    ),
    Source(
        "algorithmic",
        "model",
        "Does the model make a gap, or widen one that is in the labels?",
        (
            Check("amplification", algorithmic.of_people, ("label", "decision")),
            Check("gaps in decisions", algorithmic.decision_gaps, ("label", "decision")),
        ),
        "the true outcome and the model's decision (--label COL --decision COL)",
        "Train with FairBoosting or FairLogisticRegression. If the model is fixed, and the law "
        "allows it, use GroupThresholds. To see what each would cost, run evenhand compare.",
    ),
    Source(
        "evaluation",
        "model",
        "Is the test set like the people whom the model will meet?",
        (
            Check(
                "the test set's mix", evaluation.of_people, ("decision",), ("population", "train")
            ),
        ),
        "decisions on a test set, with the population or the training set (--population, --train)",
        "Test on a sample of the real users, with enough of each group, and report rates by "
        "group. Meanwhile quote the reweighted rates.",
    ),
    Source(
        "human",
        "deployment",
        "Do people overrule the model more often for some groups?",
        (Check("overrides", human.of_people, ("decision", "final")),),
        "the model's decision and the final one after review (--decision COL --final COL)",
        "Set rules for overrides, record a reason for each, and audit the final decisions as "
        "well as the model's.",
    ),
    Source(
        "emergent",
        "deployment",
        "Have the gaps, or the people, changed since an earlier period?",
        (Check("change over time", emergent.of_people, ("period",)),),
        "a date or period for each row (--period COL)",
        "Train again on recent data, and watch the gaps with evenhand monitor.",
    ),
)
