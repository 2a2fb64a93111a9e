import pytest

from evenhand.measure import rates


@pytest.mark.parametrize("punitive", [False, True])
@pytest.mark.parametrize(
    ("rate", "higher_is_worse"),
    [
        (rates.SELECTION_RATE, None),
        (rates.TPR, False),
        (rates.PPV, False),
        (rates.NPV, False),
        (rates.FPR, True),
        (rates.FNR, True),
    ],
)
def test_among_many_classes_only_errors_are_bad(rate, higher_is_worse, punitive):
    assert rate.for_class("cat").higher_is_worse(punitive) is higher_is_worse
