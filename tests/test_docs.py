"""Every example in the README and the manual runs, and the tutorial draws its own pictures."""

import re
import shlex
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from manual_files import STAND_INS, WRITERS

from evenhand.explorer.server import Explorer

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_line(line, cli):
    """Run one of our commands. Of a slow one that is not ours, check that its target exists."""
    status = re.search(r"# exits with (\d)", line)
    for model, stand_in in STAND_INS.items():
        line = line.replace(model, stand_in)
    match shlex.split(re.sub(r"^EVENHAND_DATA=\S+", "", line), comments=True):
        case ["evenhand", *words]:
            cli(*words, status=int(status[1]) if status else 0)
        case ["make", *words]:
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        case ["python", "-m", module, *_]:
            assert find_spec(module)
        case ["pip", "install", "."] | []:
            pass
        case _:
            pytest.fail(f"Nothing checks this line: {line}")


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```" in text])
def test_a_pages_examples_run(page, cli, request, monkeypatch):
    text, scope = PAGES[page], {}
    monkeypatch.setattr(Explorer, "wait", Explorer.stop)
    for name, write in WRITERS.items():
        if name in text:
            write(np.random.default_rng(0))
    if '"data/' in text:
        Path("data").symlink_to(request.getfixturevalue("data"))

    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```")
    for language, code in blocks:
        if language == "python":
            exec(code, scope)
        elif language == "toml":
            Path("fairness.toml").write_text(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_line(line, cli)
        else:
            assert language in ("", "text", "json")

    if "tutorial" in page:
        drawn = {path.name for path in Path().iterdir() if path.suffix in (".svg", ".png")}
        assert drawn == set(re.findall(r"pictures/([^)]+)\)", text))


def test_the_experiments_that_figures_come_from_exist():
    named = set(re.findall(r"python -m (benchmarks[\w.]*\w)", "".join(PAGES.values())))
    assert named
    assert [module for module in named if not find_spec(module)] == []


def test_the_readmes_links_lead_somewhere():
    for path, anchor in re.findall(r"\]\(([^)#:]+)#?([\w-]*)\)", PAGES["README.md"]):
        assert (ROOT / path).exists()
        if anchor:
            assert anchor.replace("-", " ") in re.findall(r"^#+ (.*)", PAGES[path].lower(), re.M)


def test_the_names_offered_in_place_of_other_libraries_exist():
    import evenhand

    rows = re.findall(r"^\|.*\| (`.*) \|$", PAGES["docs/switching.md"], re.MULTILINE)
    names = [name for row in rows for name in re.findall(r"`(\w[\w.]*)", row)]
    assert names
    for name in names:
        package, _, last = name.rpartition(".")
        assert last in dir(getattr(evenhand, package) if package else evenhand)
