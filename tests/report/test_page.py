import hashlib
import html
import xml.etree.ElementTree as ET

import altair
import polars as pl
import pytest
from samples import people, rate

import evenhand as eh

SCORED = {"groups": "g", "label": "y", "score": "score", "threshold": 0.5}
HOSTILE = [
    "<script>alert(1)</script>",
    "[bold]x[/bold]",
    '"><img src=x onerror=alert(1)>',
    "{{7*7}}\x1b[2J",
]


@pytest.fixture(scope="module")
def result():
    return eh.audit(people(4000, "ab", shift=1), **SCORED)


def lanes(page, column):
    return [
        lane.locator("div > span").nth(column).inner_text() for lane in page.locator(".lane").all()
    ]


def percentages(rows, threshold, of="tpr"):
    return [
        f"{100 * x:.1f}%"
        for x in rate(eh.audit(rows, **SCORED | {"threshold": threshold}), of).values()
    ]


def test_sliders_work_by_keyboard_and_show_what_an_audit_at_that_threshold_gives(result, open_page):
    page, rows = open_page(result), people(4000, "ab", shift=1)
    assert lanes(page, 1) == percentages(rows, 0.5)
    shared = page.get_by_role("slider", name="Threshold for everyone")
    for _ in range(5):
        shared.press("ArrowRight")
    threshold = float(shared.get_attribute("aria-valuetext"))
    assert threshold > 0.5
    assert lanes(page, 1) == (before := percentages(rows, threshold))

    page.get_by_label("One for each group").check()
    page.get_by_role("slider", name="Threshold for b").press("Home")
    assert lanes(page, 1) == [before[0], "100.0%"]
    cost = lanes(page, 4)
    page.get_by_role("slider", name="Cost of errors").press("End")
    assert float(lanes(page, 4)[1]) == pytest.approx(10 * float(cost[1]), rel=0.01)


@pytest.mark.parametrize(
    ("name", "columns"),
    [("Demographic parity", [0]), ("Equalized odds", [1, 2]), ("Predictive parity", [3])],
)
def test_one_click_sets_thresholds_that_meet_a_criterion(result, open_page, name, columns):
    page = open_page(result)
    page.get_by_role("button", name=name).click()
    for column in columns:
        a, b = (float(text.rstrip("%")) for text in lanes(page, column))
        assert abs(a - b) <= 5.1
    assert "Meets the limits" in page.get_by_role("status").last.inner_text()


def test_hostile_names_stay_text_on_the_page_and_in_the_terminal(open_page):
    rows = people(3000, HOSTILE).rename({"sex": "</title><b>"})
    result = eh.audit(rows, **SCORED | {"groups": ["g", "</title><b>"]})
    page = open_page(result)
    assert page.locator("img, b:not(.eyebrow b)").count() == 0
    assert HOSTILE[0] in page.locator("tbody").nth(2).inner_text()
    assert HOSTILE[0] in page.locator(".sliders").inner_text()
    assert page.locator("svg text", has_text="[bold]x[/bold]").count() > 0
    assert "[bold]x[/bold]" in str(result)
    assert "\x1b" not in str(result)


def test_a_page_with_many_groups_is_small_and_fits_a_phone(open_page):
    result = eh.audit(
        people(20_000, [f"branch {i}" for i in range(2000)], shift=0.001),
        **SCORED | {"groups": ["g", "sex"]},
    )
    page = open_page(result, width=375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert len(page.content().encode()) < 2_000_000


def test_the_page_can_be_traced_to_its_input_and_holds_no_rows(tmp_path):
    path = tmp_path / "private" / "loans.csv"
    path.parent.mkdir()
    people(300).with_columns(id="person-" + pl.col("id").cast(pl.String)).write_csv(path)
    result = eh.audit(path, groups="g", decision="pred", tolerance=0.1)
    page = result.to_html()
    assert hashlib.sha256(path.read_bytes()).hexdigest() in page
    assert "--group g --decision pred --tolerance 0.1" in page
    assert "person-" not in page
    assert "private" not in page
    path.write_text("changed")
    assert "the file changed" in result.to_html()


def test_a_notebook_gets_the_page_in_a_sandboxed_frame(result):
    frame = result._repr_html_()
    assert frame.startswith('<iframe sandbox="allow-scripts"')
    assert html.escape(result.to_html()) in frame


def test_each_chart_is_available_as_altair_svg_and_png(result, tmp_path):
    assert {"selection_rate", "fpr", "roc_g", "calibration_g"} <= set(result.chart_names())
    assert isinstance(result.chart("roc_g"), altair.LayerChart)
    result.save_chart(tmp_path / "a.svg", "fpr")
    result.save_chart(tmp_path / "a.png")
    assert "False positive rate" in ET.parse(tmp_path / "a.svg").getroot().itertext()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(eh.InputError, match=r"\.svg or \.png"):
        result.save_chart(tmp_path / "a.doc")
