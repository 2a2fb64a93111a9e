"""Every command, given the wrong thing for each file that it reads or writes."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import CALLS, COMMANDS, POLICY, PROGRAM, contents, files, name_of, words, write_inputs

from evenhand.cli import guard
from evenhand.explorer.server import Explorer

every_call = pytest.mark.parametrize("call", CALLS, ids=name_of)
CHECK = ["check", "rows.csv", "--policy", "policy.toml"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture
def refused(cli, inputs, monkeypatch):
    """Run a command among good files. It must stop with 2, print nothing and change nothing."""
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(Explorer, "wait", Explorer.stop)
    # The commands are built once, which is most of the time that a refusal takes.
    monkeypatch.setattr("typer.testing._get_command", lambda _: PROGRAM)

    def run(*typed):
        before = contents()
        result = cli(*typed, status=2)
        assert (result.stdout, contents()) == ("", before)
        return result.stderr

    yield run
    sys.modules.pop("own", None)


def test_every_command_and_each_of_its_files_is_in_the_table():
    for name, command in COMMANDS.items():
        typed = {word for call in CALLS if name_of(call) == name for word in call.split()}
        assert typed, f"add {name} to CALLS"
        for option in command.params:
            if option.opts[0].startswith("-") and re.search("FILE|PATH", option.metavar or ""):
                assert typed & set(option.opts), f"add {option.opts[0]} to {name} in CALLS"


@every_call
def test_each_call_works_with_good_files(call, cli, refused):
    call = call.replace(" --html >page.html", "")
    cli(*words(call))
    assert all(map(os.path.getsize, files(call, ">")))


@every_call
def test_a_wrong_input_is_refused_by_name(call, refused):
    call = call.replace(" --html >page.html", "")
    Path("folder").mkdir()
    for file in files(call, "<"):
        ending = Path(file).suffix
        wrong = {"empty": (b"", ""), "binary": (bytes(range(256)) * 20, "")}
        if ending == ".csv":
            wrong = {
                "empty": (b"", "is empty"),
                "binary": (bytes(range(256)) * 20, "is not text"),
                "header": (Path(file).read_bytes().splitlines()[0], "no rows"),
            }
        for name, (content, _) in wrong.items():
            Path(name + ending).write_bytes(content)
        causes = {name + ending: cause for name, (_, cause) in wrong.items()}
        causes |= {f"missing{ending}": "", "rows.csv/below": ""}
        causes |= {} if file == "vectors.txt" else {"folder": ""}  # there, a folder is a model
        for name, cause in causes.items():
            more = ["--group", "g", "--decision", "pred"] * (file == "counts.json")
            message = refused(*words(call, **{file: name}), *more)
            assert name in message
            assert cause in message
        if ending == ".csv":
            Path("other.csv").write_text("p,q,r\n1,2,3\n4,5,6\n")
            assert "column" in refused(*words(call, **{file: "other.csv"}))


@every_call
def test_a_wrong_output_is_refused_before_any_work(call, refused, monkeypatch):
    monkeypatch.setattr("typer.core.TyperCommand.invoke", lambda *_: pytest.fail("work began"))
    monkeypatch.setattr("vl_convert.vegalite_to_svg", lambda _: None)
    outputs = files(call, ">")
    for output in outputs:
        causes = {"no/x.csv": "no folder no", "rows.csv/x.csv": "no folder", "photos": "not a file"}
        causes |= {"-": "standard output"}
        causes |= dict.fromkeys(files(call, "<"), "is the input")
        causes |= {"own.py": "is the input"} if "own:" in call else {}
        causes |= {other: "two outputs" for other in outputs if other != output}
        causes |= {"state.db": "two outputs"} if "--state" in call else {}
        for name, cause in causes.items():
            assert cause in refused(*words(call, **{output: name}))


@every_call
def test_a_nonsense_value_of_a_shared_option_is_refused(call, refused):
    call = call.replace(" --html >page.html", "")
    nonsense = {"--confidence": 95, "--tolerance": -1, "--min-ratio": "nan", "--decimal": ";"}
    nonsense |= {"--sheet": "May", "--bins": "nope=1", "--group": "", "--top": 0}
    known = {flag for option in COMMANDS[name_of(call)].params for flag in option.opts}
    for flag in sorted(known & nonsense.keys()) if "counts.json" not in call else ():
        assert refused(*words(call), flag, nonsense[flag])


def test_a_population_can_be_typed_in_one_go(cli, refused):
    diagnose = ["diagnose", "rows.csv", "--group", "g", "--feature", "w", "--population"]
    together = cli.json(*diagnose, "a=51,000, b=4,900")
    apart = cli.json(*diagnose, "a=51000", "--population", "b=4900")
    assert together | {"options": None} == apart | {"options": None}


def test_a_monitors_state_must_be_one(refused):
    monitor = ["monitor", "rows.csv", "--policy", "policy.toml", "--state"]
    causes = {"train.csv": "not a database", "photos": "not a file", "rows.csv": "is the input"}
    for state, cause in (causes | {"no/state.db": "no folder"}).items():
        assert cause in refused(*monitor, state)
    Path("empty.db").touch()
    assert "has some" in refused("monitor", *monitor[2:], "empty.db")


def test_a_name_that_starts_with_a_tilde_is_a_name(cli, refused):
    Path("rows.csv").rename("~$rows.csv")
    cli("check", "~$rows.csv", *CHECK[2:])


def test_a_name_that_is_not_utf8_is_refused(refused):
    assert "Rename the file" in refused("check", os.fsdecode(b"\xe9.csv"), *CHECK[2:])


def test_an_output_cannot_replace_one_of_a_patterns_files(refused):
    assert "is the input" in refused("check", "row*.csv", *CHECK[2:], "--junit", "rows.csv")


def test_advice_to_add_an_option_says_where_it_goes_in_a_policy(refused):
    Path("policy.toml").write_text(POLICY.replace('"pred"', '"sex"'))
    for command in ("check", "monitor"):
        assert "is the key positive in policy.toml" in refused(command, *CHECK[1:])


def test_an_aside_is_given_only_where_its_option_exists(refused):
    columns = "rows.csv", "--group", "g", "--label", "id", "--score", "score"
    assert "--task" in refused("audit", *columns, "--threshold", 0.5)
    assert "--task" not in refused("thresholds", *columns)


def test_the_users_own_code_is_blamed_for_its_errors(refused):
    Path("own.py").write_text(
        "from sklearn.svm import SVC\nunfitted = SVC()\ndef broken(rows): return {}['income']"
    )
    diagnose = ["diagnose", "rows.csv", "--group", "g", "--feature", "w", "--model"]
    assert "line 3 of own.py: KeyError: 'income'" in refused(*diagnose, "own:broken")
    assert "came from the model" in refused(*diagnose, "own:unfitted")
    for typed in ("model.pkl", "own.py:broken"):
        assert "credit:model" in refused(*diagnose, typed)


def dressed_as_another_error():
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt as error:
        raise ImportError("initialization failed") from error


@pytest.mark.parametrize(
    ("fault", "status"),
    [(lambda: 1 / 0, 70), (input, 70), (lambda: sys.exit(1), 70), (dressed_as_another_error, 130)],
)
def test_a_crash_is_never_taken_for_a_violation(fault, status, cli, refused, monkeypatch):
    monkeypatch.delenv("EVENHAND_TRACEBACK", raising=False)
    monkeypatch.setattr("evenhand.watch.policy.Policy.of", lambda *_: fault())
    assert all(isinstance(command, guard.Guarded) for command in COMMANDS.values())
    for command in ("check", "monitor"):
        before = contents()
        result = cli(command, *CHECK[1:], status=status)
        assert "Traceback" not in result.stderr
        assert contents() == before


def start(*typed, before="", **more):
    script = f"import evenhand.cli as cli\n{before}\ncli.main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | more
    return subprocess.Popen([sys.executable, "-c", script, *typed], text=True, **pipes)


@pytest.mark.parametrize(("tolerance", "status"), [("0.9", 0), ("0.001", 1)])
def test_a_closed_pipe_leaves_the_verdict_as_it_is(tolerance, status, refused):
    Path("policy.toml").write_text(POLICY.replace("0.9", tolerance))
    with start(*CHECK) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", status)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_wait_for_input_and_leaves_no_copy_of_it(sent, status, refused):
    Path("scratch").mkdir()
    before = contents()
    setup = (
        "import signal, tempfile; tempfile.tempdir = 'scratch'\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    with start("check", "-", *CHECK[2:], "--junit", "x.xml", before=setup, stdin=-1) as process:
        process.stdin.write("g,pred\n" + "a,1\n" * 200_000)  # more than a pipe holds
        process.stdin.flush()
        process.send_signal(sent)
        assert (process.wait(60), process.stderr.read().strip()) == (status, "Interrupted.")
    assert contents() == before


def test_a_full_disk_leaves_no_part_of_a_file(refused):
    before = contents()
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (900, 900))"
    limit += "; import sys; sys.dont_write_bytecode = True"
    with start("apply", "rule.json", "rows.csv", "-o", "x.parquet", before=limit) as process:
        assert "Cannot write x.parquet" in process.communicate()[1]
    assert (process.returncode, contents()) == (2, before)


@pytest.mark.parametrize(
    ("locked", "cause"), [("kept", "folder is read-only"), ("kept/x", "it is")]
)
def test_a_read_only_output_is_refused(locked, cause, refused, monkeypatch):
    Path("kept").mkdir()
    Path("kept/x").write_text("old")
    # Permissions do not bind the root user, as whom tests may run.
    monkeypatch.setattr(os, "access", lambda path, _: path != Path(locked).resolve())
    assert cause in refused(*CHECK, "--junit", "kept/x")
