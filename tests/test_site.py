"""The manual builds as a site that is complete, and that loads nothing from another host."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from evenhand.cli import app
from tools.reference import public

ROOT = Path(__file__).parents[1]


def build(folder):
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("docs", "tools"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "zensical.toml", folder)
    built = build(folder)
    assert built.returncode == 0, built.stdout + built.stderr
    return folder / "site"


def test_every_public_name_and_every_name_that_the_manual_imports_has_an_entry(site):
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    imported = {
        f"{module}.{name}"
        for module, names in re.findall(r"^from (evenhand\.\S+) import (.+)", manual, re.MULTILINE)
        for name in names.split(", ")
    }
    called = set(re.findall(r"`(evenhand\.[\w.]+)\(", manual))
    built = "".join(page.read_text("utf-8") for page in (site / "reference").iterdir())
    entries = set(re.findall(r'<h2 id="([\w.]+)"', built))
    assert {"evenhand.audit", "evenhand.mitigate.ranking.Feed"} < public().keys()
    assert (public().keys() | imported | called) - entries == set()
    assert [name for name, found in public().items() if not found.__doc__] == []
    assert "evenhand.audits.result.Audit" in entries


def test_every_command_has_an_entry_whose_example_uses_real_options(site, cli):
    page = (site / "reference/commands.html").read_text("utf-8")
    pending = [(["evenhand"], typer.main.get_command(app))]
    for words, command in pending:
        if hasattr(command, "commands"):
            pending += [([*words, name], child) for name, child in command.commands.items()]
        else:
            assert f'id="{"-".join(words)}"' in page
            for example in re.findall(r"^ +evenhand (.*)", command.epilog, re.MULTILINE):
                cli(*shlex.split(example), "--help")


def test_every_page_is_in_the_navigation():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert pages == set(re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text()))


@pytest.mark.parametrize("link", ["absent.md", "index.md#absent"])
def test_a_broken_link_or_anchor_fails_the_build(link, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text(f"# Title\n\n[A link]({link})\n")
    (tmp_path / "zensical.toml").write_text('[project]\nsite_name = "Trial"\n')
    built = build(tmp_path)
    assert built.returncode != 0
    assert "does not exist" in built.stdout + built.stderr


def test_no_page_loads_anything_from_another_host(site, browser):
    for page in site.rglob("*.html"):
        assert not re.search(r'<(?!a )\w+ [^>]*(src|href)="(https?:)?//', page.read_text("utf-8"))
    context, asked = browser.new_context(offline=True), []
    context.on("request", lambda request: asked.append(request.url))
    for name in ("index.html", "tutorial.html"):
        context.new_page().goto((site / name).as_uri())
    context.close()
    assert {url.partition(":")[0] for url in asked} <= {"file", "data", "blob"}
