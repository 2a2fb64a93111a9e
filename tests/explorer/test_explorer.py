"""Each what-if feature, in a real browser, on models trained on Adult."""

import http.client
import json
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from samples import people, rate
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import evenhand as eh
from benchmarks.datasets import adult
from evenhand.explorer.server import MOST_REQUEST_BYTES
from evenhand.report.figures import number

TEXT, NUMBERS = ["sex", "race", "marital_status"], ["age", "education_num", "hours"]
expect.set_options(timeout=60_000)


def pipeline(model):
    encode = (
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), TEXT),
        (StandardScaler(), NUMBERS),
    )
    return make_pipeline(make_column_transformer(*encode), model)


@pytest.fixture(scope="module")
def rows(data):
    X, y = adult(data, "data")
    return X.select(TEXT + NUMBERS).with_columns(rich=y)[:4000].to_pandas()


@pytest.fixture(scope="module")
def models(rows):
    kinds = {
        "Linear": LogisticRegression(),
        "Tree": DecisionTreeClassifier(max_depth=4, random_state=0),
    }
    return {
        name: pipeline(kind).fit(rows[TEXT + NUMBERS], rows["rich"]) for name, kind in kinds.items()
    }


@contextmanager
def opened(browser, running):
    """The page. Any console message, error or request to another address fails the test."""
    trouble = []
    with running, closing(browser.new_context(viewport={"width": 1300, "height": 900})) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        own = running.url.partition("?")[0], "data:", "blob:"
        page.on(
            "request", lambda request: request.url.startswith(own) or trouble.append(request.url)
        )
        page.goto(running.url)
        expect(page.locator("#performance-0 table").first).to_be_visible()
        yield page
    assert trouble == []


@pytest.fixture(scope="module")
def page(browser, rows, models):
    running = eh.explore(
        models, rows, label="rich", groups="sex", graph={"hours": ["sex"]}, tolerance=0.02
    )
    with opened(browser, running) as page:
        yield page


def score(model, row, **changes):
    return number(model.predict_proba(row.assign(**changes))[0, 1])


def search(page, text):
    page.get_by_label("Search").fill(text)
    page.get_by_label("Search").press("Enter")


def pick(page, row):
    search(page, "")
    page.get_by_role("button", name=f"Row {row + 1}", exact=True).click()
    expect(page.locator("#history th").first).to_have_text(f"Row {row + 1}")


def test_the_scatter_shows_any_feature_or_result_and_a_dot_can_be_clicked(page, rows):
    page.get_by_label("Across").select_option("race")
    page.get_by_label("Colour").select_option("Linear result")
    search(page, 'age>75 sex=female "white"')
    wanted = rows.query("age > 75 and sex == 'Female' and race == 'White'")
    dots = page.locator("#people .mark-symbol.role-mark").first.locator("path")
    expect(dots).to_have_count(len(wanted) + page.locator("#history th").first.count())
    expect(page.locator("#people svg")).to_contain_text("true negative")
    dots.last.click(force=True)
    expect(page.locator("#editor").get_by_label("sex")).to_have_value("Female")
    search(page, "agee>3")
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "age"')


def test_an_edit_is_scored_again_by_both_models_and_kept_in_a_history(page, rows, models):
    pick(page, 2)
    for name, value in (("education_num", "16"), ("marital_status", "Married-civ-spouse")):
        page.locator("#editor").get_by_label(name).fill(value)
        page.locator("#editor").get_by_label(name).press("Tab")
        expect(page.locator("#history")).to_contain_text(value)
    edited = {"education_num": 16, "marital_status": "Married-civ-spouse"}
    expected = [re.compile(score(model, rows[2:3], **edited)) for model in models.values()]
    expect(page.locator("#history tbody tr").nth(2).locator("td")).to_have_text(expected)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#history tbody tr")).to_have_count(2)
    page.locator("#editor").get_by_label("age", exact=True).fill("old")
    page.locator("#editor").get_by_label("age", exact=True).press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("not a number")


def test_the_nearest_person_with_the_other_decision_is_found(page, rows, models):
    pick(page, 4)
    decided = models["Linear"].predict(rows)
    nearest = eh.Distance.fit(rows, without=["rich", "sex"]).between(rows[4:5], rows)[0]
    nearest[decided == decided[4]] = np.inf
    best = "|".join(f"{row + 1:,}" for row in np.flatnonzero(nearest < nearest.min() + 1e-4))
    expect(page.locator("#nearest th").first).to_have_text(re.compile(f"Row ({best}) differs"))
    page.get_by_role("button", name="Go to that person").click()
    expect(page.locator("#history th").first).to_have_text(re.compile(f"Row ({best})$"))


def test_the_flip_test_changes_the_group_alone_and_the_counterfactual_its_effects_too(
    page, rows, models
):
    pick(page, 0)
    flip, counterfactual = (page.locator("#groups tbody").nth(index) for index in (0, 1))
    expect(flip).to_contain_text(score(models["Linear"], rows[:1], sex="Female"))
    expect(flip).not_to_contain_text("hours")
    expect(counterfactual).to_contain_text(re.compile("hours: 40 → 3"))


def test_partial_dependence_is_drawn_for_the_person_and_for_everyone(page, rows, models):
    pick(page, 1)
    page.get_by_label("Feature").select_option("race")
    own = page.locator('[data-name="dependence_person"] svg')
    expect(own).to_contain_text(score(models["Linear"], rows[1:2], race="Black"))
    page.get_by_label("Feature").select_option("age")
    expect(page.locator('[data-name="dependence_everyone"] .mark-line path')).to_have_count(2)


def test_slices_by_two_features_have_verdicts_matrices_and_curves(page, rows, models):
    page.get_by_label("and by").select_option("age")
    first = page.locator("#performance-0")
    expect(first.locator(".matrix")).to_have_count(8)
    expect(first.locator("table").first.locator(".badge")).to_have_count(7)
    expect(page.locator("#curves-1 svg")).to_have_count(2)
    young = rows.query("sex == 'Male' and age < 28")
    true_negatives = ((models["Linear"].predict(young) == 0) & (young["rich"] == 0)).sum()
    expect(first.locator(".matrix", has_text="Male / under 28").last).to_contain_text(
        str(true_negatives)
    )
    page.get_by_label("and by").select_option("")
    expect(first.locator(".matrix")).to_have_count(2)


def exported(page, tmp_path, rows, models):
    """An audit of what `apply` decides with the rule that the page exports."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as a rule").first.click()
    download.value.save_as(tmp_path / "rule.json")
    scored = rows.assign(score=models["Linear"].predict_proba(rows)[:, 1])
    eh.apply(tmp_path / "rule.json", scored, tmp_path / "out.csv")
    return eh.audit(tmp_path / "out.csv", groups="sex", label="rich", decision="decision")


def test_a_slider_moves_the_figures_to_those_of_the_exported_rule(page, rows, models, tmp_path):
    page.get_by_role("slider", name="Linear: threshold for Female").fill("0.2")
    found = rate(exported(page, tmp_path, rows, models), "tpr")["Female"]
    women = rows.query("sex == 'Female' and rich == 1")
    assert found == (models["Linear"].predict_proba(women)[:, 1] >= 0.2).mean()
    expect(page.locator("#performance-0 tbody").first).to_contain_text(f"{100 * found:.1f}")


@pytest.mark.parametrize(
    ("preset", "equal"),
    [
        ("Demographic parity", "selection_rate"),
        ("Equal opportunity", "tpr"),
        ("Equal accuracy", "accuracy"),
    ],
)
def test_one_click_meets_a_criterion(page, rows, models, tmp_path, preset, equal):
    page.get_by_role("button", name=preset).click()
    expect(page.locator("#remark")).to_contain_text(preset)
    assert np.ptp(list(rate(exported(page, tmp_path, rows, models), equal).values())) <= 0.02 + 1e-9


def test_the_cost_ratio_moves_the_best_thresholds(page):
    def thresholds(preset, cost):
        page.get_by_label("Cost of a false positive").fill(cost)
        page.get_by_role("button", name=preset).click()
        expect(page.locator("#remark")).to_contain_text(preset)
        boxes = (
            page.get_by_role("spinbutton", name=f"Linear: threshold for {name}")
            for name in ("Female", "Male")
        )
        return [float(box.input_value()) for box in boxes]

    cheap, dear = thresholds("Single threshold", "0.25"), thresholds("Best for each slice", "4")
    assert cheap[0] == cheap[1] < 0.4 < 0.6 < min(dear)
    assert dear[0] != dear[1]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_classes_and_amounts_can_be_explored(browser, rows, task):
    X = rows[TEXT + NUMBERS]
    y = (
        X["age"] * X["hours"]
        if task == "regression"
        else np.array(["low", "mid", "top"])[X["education_num"] // 6]
    )
    model = pipeline(Ridge() if task == "regression" else LogisticRegression()).fit(X, y)
    with opened(browser, eh.explore(model, X.assign(y=y), label="y", groups="sex")) as page:
        expect(page.locator("#performance-0")).to_contain_text(
            "Mean absolute error" if task == "regression" else "y = mid"
        )
        pick(page, 3)
        predicted = model.predict(X[3:4])[0]
        expect(page.locator("#history td")).to_contain_text(
            number(predicted, 4) if task == "regression" else predicted
        )
        expect(page.locator("#nearest table")).to_be_visible()
        expect(page.locator('[data-name="dependence_person"] svg')).to_be_visible()


def test_a_file_of_predictions_needs_no_model_and_its_text_stays_text(browser, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    people(500, [name, "'b\""]).drop("pred").write_csv(tmp_path / "scored.csv")
    with opened(
        browser, eh.explore(data=tmp_path / "scored.csv", score="score", label="y", groups="g")
    ) as page:
        page.get_by_label("Across").select_option("g")
        pick(page, 0)
        expect(page.locator("#nearest table")).to_be_visible()
        expect(page.locator("#people svg")).to_contain_text("'b\"")
        expect(page.locator("#performance-0")).to_contain_text(name)
        assert page.locator("img").count() == 0
        assert not page.locator("#editor input").first.is_editable()


def test_the_page_keeps_its_meaning_for_a_few_people_an_edit_and_a_coded_group(browser):
    rows = {"id": range(200), "sex": ["f", "m"] * 100, "male": [0, 1] * 100}
    rows |= {"pay": np.arange(200) // 2 + 0.123456789, "y": ["bad"] * 100 + ["good"] * 100}

    def model(X):
        return (X["pay"] + 100 * X["male"]) / 200

    with opened(browser, eh.explore(model, rows, label="y", positive="good", groups="sex")) as page:
        expect(page.get_by_label("Across")).to_have_value("pay")
        expect(page.locator("#performance-0")).to_contain_text("y = good")
        pick(page, 0)
        expect(page.locator("#groups")).to_contain_text("male: 0 → 1")
        page.locator("#editor").get_by_label("pay").fill("100")
        page.locator("#editor").get_by_label("pay").press("Tab")
        expect(page.locator("#nearest")).to_contain_text("Row 199 differs")
        search(page, "pay<2")
        expect(page.locator("#people")).to_contain_text("4 people")
        expect(page.locator("#people svg")).to_contain_text("Model score by pay")
        expect(page.locator("#people svg")).not_to_contain_text("123456")
        page.locator("#editor").get_by_label("pay").fill("0")
        page.locator("#editor").get_by_label("male").fill("1")
        expect(page.locator("#history tbody tr")).to_have_count(3)
        page.locator("#editor").get_by_label("male").press("Tab")
        expect(page.locator("#history")).to_contain_text("male: 0 → 1")
        expect(page.locator("#nearest")).to_contain_text("Row 3 differs")


def status(url, path="/view/start", body=b"{}", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(
            "POST" if body else "GET",
            path,
            body,
            {k.replace("_", "-"): v for k, v in headers.items()},
        )
        return connection.getresponse().status


def test_the_server_needs_its_token_its_own_host_name_and_a_small_request():
    with eh.explore(data=people(100), score="score") as running:
        url, token = running.url, running.url.partition("token=")[2]
        assert urlsplit(url).hostname == "127.0.0.1"
        assert url in running._repr_html_()
        assert status(url, x_token=token) == 200
        assert status(url) == status(url, x_token="wrong") == status(url, "/", None) == 403
        assert status(url, x_token=token, host="other.example") == 400
        assert status(url, body=b" " * (MOST_REQUEST_BYTES + 1), x_token=token) == 413
        assert status(url, "/view/__init__", x_token=token) == 404
        assert status(url, "/view/person", b"[", x_token=token) == 400


def test_the_command_loads_a_model_by_name_and_stops_on_ctrl_c(tmp_path):
    people(100).write_csv(tmp_path / "rows.csv")
    (tmp_path / "credit.py").write_text("def model(rows):\n    return rows['w'] / 3\n")
    words = [
        sys.executable,
        "-m",
        "evenhand",
        "explore",
        "rows.csv",
        "--model",
        "credit:model",
        "--label",
        "y",
    ]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        words, cwd=tmp_path, stdout=subprocess.PIPE, text=True, **interruptible
    ) as process:
        try:
            url = process.stdout.readline().split()[1]
            body, token = json.dumps({"slices": ["g"]}), url.partition("token=")[2]
            assert status(url, "/view/performance", body, x_token=token) == 200
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()
