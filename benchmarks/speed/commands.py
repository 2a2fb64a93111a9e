"""Every command as a whole process, beside a process that only reads its file."""

import sys

from benchmarks.case import Case, Rival
from benchmarks.harness import command, peer_python
from benchmarks.inputs import GROUPS

ROWS, FITTED = (10_000, 1_000_000), (2_000, 100_000)
DECIDED = "--group language --group sex --label ill --decision sent"
SCORED = "--group language --label ill --score risk"
LISTS = "--query search --group seller"


def python(title, code, within=None):
    """`code` has `{input}` for an input's path."""

    def seconds(inputs):
        return command(sys.executable, "-c", f"import polars as pl; {inputs.fill(code)}")[0]

    return Rival(title, seconds, within=within, elsewhere=True)


def reading(name):
    return python("Reading it with Polars", f"pl.read_csv('{{{name}}}')")


def streaming(ending):
    scan = f"pl.scan_{ending}('{{long_{ending}}}').group_by({[*GROUPS, 'ill', 'sent']})"
    return python("A streaming group-by", f"{scan}.len().collect(engine='streaming')", 2)


def aequitas(within):
    def seconds():
        return command(peer_python("aequitas"), "-c", "import aequitas.group, aequitas.bias")[0]

    return Rival("Importing Aequitas", seconds, within=within, elsewhere=True)


def case(name, sizes, options, rival, detail=""):
    return Case(f"`evenhand {name}`{detail}", sizes, f"{name} {options}", rival)


READ, START = reading("csv"), python("Importing Polars", "")
COPY = python(
    "Copying it with Polars",
    "pl.scan_csv('{csv}', infer_schema=False).sink_csv('{folder}/copy.csv')",
)

TIMINGS = [
    case("demo", (200,), "--html {folder}/page.html", START),
    case("audit", (10_000,), f"{{csv}} {DECIDED}", aequitas(0.4)),
    case(
        "audit",
        (10_000,),
        f"{{csv}} {DECIDED} --html {{folder}}/page.html",
        aequitas(1),
        ", with a page",
    ),
    case("audit", (10_000, 10_000_000), f"{{long_csv}} {DECIDED}", streaming("csv"), " of CSV"),
    case(
        "audit",
        (10_000, 100_000_000),
        f"{{long_parquet}} {DECIDED}",
        streaming("parquet"),
        " of Parquet",
    ),
    case("count", ROWS, f"{{csv}} {DECIDED} -o {{folder}}/counts.json", READ),
    case("hiring", ROWS, "{csv} --sex sex --race language --decision sent", READ),
    case("choose", (1,), "--concern selection --share equal", START),
    case("diagnose", FITTED, f"{{decided_csv}} {DECIDED}", reading("decided_csv")),
    case("slices", FITTED, "{decided_csv} --label ill --decision sent", reading("decided_csv")),
    case(
        "compare",
        FITTED,
        "{decided_csv} --group sex --label ill --ignore sent --method thresholds --method boosting",
        reading("decided_csv"),
        " of two methods",
    ),
    case("thresholds", ROWS, f"{{csv}} {SCORED} -o {{folder}}/rule.json", READ),
    case("frontier", ROWS, f"{{csv}} {SCORED}", READ),
    case("apply", ROWS, "{rule_file} {csv} -o {folder}/out.csv", COPY),
    case("check", ROWS, "{csv} --policy {policy}", READ),
    case("monitor", ROWS, "{csv} --policy {policy} --time day", READ),
    case("explore", ROWS, f"{{csv}} {SCORED}", READ, ", until it serves"),
    case(
        "ranking audit",
        ROWS,
        f"{{log_csv}} {LISTS} --rank place --relevance fit",
        reading("log_csv"),
    ),
    case(
        "ranking rerank",
        (2_500, 250_000),
        f"{{log_csv}} {LISTS} --score fit -o {{folder}}/out.csv",
        reading("log_csv"),
    ),
    case("ranking simulate", (20, 1_000), "--users {size} --runs 5", START, ", by users"),
    case(
        "probe words",
        (4_000, 400_000),
        "{vectors_file} --occupations {words_file}",
        python("Reading it with NumPy", "import numpy; [*numpy.load('{vectors_file}').values()]"),
    ),
    case(
        "probe text",
        (20, 1_000),
        "benchmarks.standins:text --test swaps --templates {templates_file}",
        START,
        ", by templates, without a model's time",
    ),
    case(
        "probe images",
        (200, 20_000),
        "benchmarks.standins:image {pictures_file} --group language",
        START,
        ", without a model's time",
    ),
]
