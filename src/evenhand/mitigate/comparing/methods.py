"""The methods that `compare` tries. One recipe both builds a model and prints its code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, Literal

from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from evenhand import mitigate
from evenhand.errors import unknown
from evenhand.measure.options import listed

_LINE = 78


@dataclass(frozen=True)
class Call:
    """A call of one of the estimators in `evenhand.mitigate`."""

    name: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, offered: Mapping[str, Any]) -> "Call":
        """With those of the `offered` options that the estimator takes."""
        taken = signature(getattr(mitigate, name)).parameters
        return cls(name, {k: v for k, v in offered.items() if k in taken and v is not None})

    def build(self) -> Any:
        options = {k: v.build() if isinstance(v, Call) else v for k, v in self.options.items()}
        return clone(getattr(mitigate, self.name)(**options))

    def names(self) -> set[str]:
        inner = (value.names() for value in self.options.values() if isinstance(value, Call))
        return {self.name}.union(*inner)

    def arguments(self) -> list[str]:
        def code(name: str, value: Any) -> str:
            if name == "model":
                return str(value) if isinstance(value, Call) else "your_model"
            return f"{name}={value!r}"

        return [code(name, value) for name, value in self.options.items()]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.arguments())})"


@dataclass(frozen=True)
class Recipe:
    """One estimator, or a transformer and the estimator that follows it."""

    calls: tuple[Call, ...]

    def build(self) -> Any:
        steps = [call.build() for call in self.calls]
        return steps[0] if len(steps) == 1 else make_pipeline(*steps)

    def code(self) -> str:
        """Lines that leave the unfitted estimator in `model`."""
        names = sorted(set().union(*(call.names() for call in self.calls)))
        lines = [f"from evenhand.mitigate import {', '.join(names)}"]
        function, arguments = self.calls[0].name, self.calls[0].arguments()
        if len(self.calls) > 1:
            lines.append("from sklearn.pipeline import make_pipeline")
            function, arguments = "make_pipeline", [str(call) for call in self.calls]
        line = f"model = {function}({', '.join(arguments)})"
        if len(line) > _LINE:
            line = "\n".join([f"model = {function}(", *(f"    {a}," for a in arguments), ")"])
        return "\n".join([*lines, line])


@dataclass(frozen=True)
class Method:
    """A row of the comparison."""

    name: str
    title: str
    stage: Literal["none", "pre-processing", "in-processing", "post-processing"]
    estimator: str
    #: Whether the person's group must be known when the decision is made.
    needs_group: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    #: For a transformer: the estimator that follows it, and that one's options.
    then: tuple[str, Mapping[str, Any]] | None = None
    #: The options to fall back on where rows are too alike for a lottery.
    no_lottery: Mapping[str, Any] | None = None

    def recipe(self, shared: Mapping[str, Any]) -> Recipe:
        """`shared` holds every option that some estimator might take."""
        groupless = {key: shared.get(key) for key in ("model", "positive", "random_state")}
        groupless["groups"] = []
        offered = {**shared, **self.options}
        if self.stage == "post-processing" and shared.get("model") is not None:
            # The baseline encodes text and blanks for the user's model, as the other methods do.
            offered["model"] = Call.of("Baseline", groupless | {"positive": None})
        calls = [Call.of(self.estimator, offered)]
        if self.then is not None:
            calls.append(Call.of(self.then[0], {**groupless, **self.then[1]}))
        return Recipe(tuple(calls))


_THREE_FOLDS = {"cv": 3}
BASELINE = Method("baseline", "No mitigation", "none", "Baseline")
METHODS = (
    BASELINE,
    Method("reweighing", "Reweighing", "pre-processing", "Reweighing"),
    Method("sampling", "Preferential sampling", "pre-processing", "PreferentialSampling"),
    Method("massaging", "Massaging", "pre-processing", "Massaging"),
    Method("balancing", "Cell balancing", "pre-processing", "CellBalancing"),
    Method("twins", "Counterfactual twins", "pre-processing", "CounterfactualAugmentation"),
    Method(
        "impact-remover",
        "Impact remover",
        "pre-processing",
        "DisparateImpactRemover",
        needs_group=True,
        options={"categories": True},
        then=("Baseline", {}),
        no_lottery={"categories": None},
    ),
    # Erasure hides the group from linear models only, so a linear model follows it.
    Method(
        "erasure",
        "Concept erasure",
        "in-processing",
        "ConceptEraser",
        then=("FairLogisticRegression", {"strength": 0}),
    ),
    Method("prototypes", "Fair prototypes", "in-processing", "FairPrototypes"),
    Method("linear", "Linear, gap penalty", "in-processing", "FairLogisticRegression"),
    Method(
        "prejudice",
        "Prejudice remover",
        "in-processing",
        "FairLogisticRegression",
        options={"penalty": "prejudice"},
    ),
    Method("boosting", "Fair boosting", "in-processing", "FairBoosting"),
    Method(
        "reduction",
        "Exponentiated gradient",
        "in-processing",
        "ExponentiatedGradient",
        no_lottery={"lottery": False},
    ),
    Method(
        "thresholds",
        "Group thresholds",
        "post-processing",
        "GroupThresholds",
        True,
        _THREE_FOLDS,
        no_lottery={"lottery": False},
    ),
    Method("odds", "Equalized odds", "post-processing", "EqualizedOdds", True, _THREE_FOLDS),
    Method("reject-option", "Reject option", "post-processing", "RejectOption", True, _THREE_FOLDS),
    Method(
        "calibrated",
        "Calibrated odds",
        "post-processing",
        "CalibratedEqualizedOdds",
        needs_group=True,
        # It can even out one kind of error only, and has its own default for which.
        options=_THREE_FOLDS | {"criterion": None},
    ),
)


def find_methods(names: Any) -> list[Method]:
    """The baseline and the methods named; by default, all."""
    if names is None:
        return list(METHODS)
    wanted = listed(names)
    known = [method.name for method in METHODS]
    for name in wanted:
        if name not in known:
            raise unknown("There is no method", str(name), known)
    return [method for method in METHODS if method is BASELINE or method.name in wanted]
