import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from evenhand.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def needs(present, reason):
    """Skip on a user's machine, and fail in CI, where nothing may go untested."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("EVENHAND_DATA", "")
    needs(folder and Path(folder).is_dir(), "EVENHAND_DATA does not name the public data folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cases(data):
    """The folder of small inputs with right answers, which lies beside the data."""
    needs((data.parent / "cases").is_dir(), "there is no cases folder beside EVENHAND_DATA")
    return data.parent / "cases"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. Any exception other than an exit fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    run.json = lambda *words, **more: json.loads(run(*words, "--json", **more).stdout)
    return run


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(chromium, "Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a result's page offline. Any console message, error or request fails the test."""
    context = browser.new_context(offline=True)
    trouble = []

    def open_(result, width=1100):
        path = tmp_path / "page.html"
        result.to_html(path)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def spark():
    """A real cluster on this machine, with two executors."""
    needs(shutil.which("java"), "Java is not installed")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_SCALA_VERSION="2.13", SPARK_LOCAL_IP="127.0.0.1")
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate()
    )
    yield session
    session.stop()
