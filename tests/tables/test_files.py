"""A file as people really save it gives the clean file's result, or a message that says why not."""

import gzip
import json
import re
import subprocess
import sys

import polars as pl
import pytest
import xlsxwriter
from samples import by_group, counts, people

import evenhand as eh
from evenhand.tables import text

ROWS = people(60, ["São Paulo", "Zürich"]).select(
    "g", pl.col("score").round(3), "y", w=(pl.col("w") * 987.65).round(2)
)
CLEAN = ROWS.write_csv()
OPTIONS = {"groups": "g", "label": "y", "score": "score", "threshold": 0.5, "weight": "w"}
HEADER, *LINES = CLEAN.splitlines()


def audit(path, **more):
    result = eh.audit(path, **OPTIONS | more).to_dict()
    weights = {
        name: [round(w, 4) for w in entry["weighted_counts"].values()]
        for name, entry in by_group(result).items()
    }
    return result["rows"], counts(result), weights


def lines(*parts):
    return "\n".join(parts) + "\n"


def written(score, w, separator=","):
    rows = (separator.join([g, score(s), str(y), w(x)]) for g, s, y, x in ROWS.rows())
    return lines(HEADER.replace(",", separator), *rows)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    **{f"separator {s!r}": CLEAN.replace(",", s) for s in ";\t|"},
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")
    },
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "titles": lines("Loans, by branch", "Exported: 2 May", "", HEADER, *LINES),
    "sep line": lines("sep=;", *CLEAN.replace(",", ";").splitlines()),
    "empty rows": lines(HEADER, "", *LINES[:9], ",,,", " ", *LINES[9:], "", ""),
    "totals and a footnote": lines(
        HEADER, *LINES, "Total,30.2,31,99999", "", "Source: the loan book"
    ),
    "repeated header": lines(HEADER, *LINES[:9], HEADER, *LINES[9:]),
    "padded and cased": lines(" G , SCORE,Y ,W", *(line.replace(",", " , ") for line in LINES)),
    "quotes after spaces": lines(HEADER + ", note", *(line + ', "a, b"' for line in LINES)),
    "inch marks": lines(HEADER + ",height", *(line + ",5'10\"" for line in LINES)),
    "trailing separators": lines(HEADER, *(line + "," for line in LINES)),
    "same column twice": lines(HEADER + ",y", *(f"{line},{line.split(',')[2]}" for line in LINES)),
    "decimal commas": written(european, european, ";"),
    "percentages": written(lambda s: f"{100 * s:.1f}%", str),
    "thousands and currency": written(str, lambda x: f'"${x:,}"'),
    "spaced thousands": written(european, lambda x: european(x).replace(".", "\u00a0"), ";"),
    "json lines": ROWS.write_ndjson(),
    "json lines, typed by hand": "\ufeff\n"
    + ROWS.write_ndjson().replace('"g"', '"G"', 5).replace("\n", "\r\n\n"),
    "json array": json.dumps(ROWS.to_dicts(), indent=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_text_file_gives_the_clean_result(form, tmp_path):
    content, path = FORMS[form], tmp_path / "data [1].txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert audit(path) == audit(ROWS)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index + 1, 1, row)
    return path


def test_a_workbook_is_searched_for_the_table_and_asks_if_there_are_two(tmp_path):
    table = [
        ["Loans"],
        [],
        ROWS.columns,
        *ROWS.rows()[:7],
        [],
        *ROWS.rows()[7:],
        ["Total", 9, 31, 5],
    ]
    assert audit(workbook(tmp_path / "one.xlsx", Notes=[["Read me"]], Data=table)) == audit(ROWS)
    two = workbook(tmp_path / "two.xlsx", May=table[:9], June=table)
    assert audit(two, sheet="june") == audit(ROWS)
    with pytest.raises(eh.InputError, match="Add --sheet"):
        audit(two)
    with pytest.raises(eh.InputError, match=r'no sheet "Jun"\. Did you mean "June"'):
        audit(two, sheet="Jun")


def test_a_workbook_keeps_every_digit_of_a_score(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["g", "s"], ["a", 0.49999999999], ["a", 0.5]])
    assert by_group(eh.audit(path, groups="g", score="s", threshold=0.5))["a"]["selected"] == 1


def test_parquet_folders_patterns_and_lists_are_one_table(tmp_path):
    ROWS.write_parquet(tmp_path / "hive", partition_by="g")
    (tmp_path / "hive" / "_SUCCESS").touch()
    for index, part in enumerate((ROWS[:25], ROWS[25:])):
        part.write_parquet(tmp_path / f"part{index}.parquet")
        part.write_csv(tmp_path / f"part{index}.csv", separator=",;"[index])
    for source in ("hive", "part*.parquet", "part*.csv"):
        assert audit(tmp_path / source) == audit(ROWS)
    assert audit([tmp_path / "part0.csv", tmp_path / "part1.parquet"]) == audit(ROWS)
    with pytest.raises(eh.InputError, match="named twice"):
        audit([tmp_path / "part0.csv", tmp_path / "part*.csv"])


def test_standard_input_is_read(cli):
    result = cli.json("audit", "-", "--group", "g", "--decision", "y", stdin=CLEAN.encode("utf-16"))
    assert counts(result) == counts(eh.audit(ROWS, groups="g", decision="y"))


def test_what_appears_only_late_in_a_large_file_is_still_read_right(tmp_path):
    path = tmp_path / "late.csv"
    early = ["a;1;1;5"] * 150_000
    path.write_bytes(
        lines(
            "g;score;y;w", *early[:70_000], "", *early[70_000:], "é;0,25;0;1.234,5", *early[:999]
        ).encode("cp1252")
    )
    result = eh.audit(path, **OPTIONS)
    assert by_group(result)["é"]["weighted_counts"] == {"tp": 0, "fp": 0, "fn": 0, "tn": 1234.5}
    assert result.to_dict()["rows"] == {"read": 151_000, "used": 151_000}


def test_merged_cells_count_in_each_of_their_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        book.add_worksheet("Notes")
        sheet = book.add_worksheet("Data")
        for index, row in enumerate(
            [["g", "pred", "n"], [None, 1, 20], [None, 0, 80], [None, 1, 5], [None, 0, 5]]
        ):
            sheet.write_row(index + 2, 2, row)
        sheet.merge_range("C4:C5", "F")
        sheet.merge_range("C6:C7", "M")
    result = eh.audit(tmp_path / "merged.xlsx", groups="g", decision="pred", count="n")
    assert {name: entry["n"] for name, entry in by_group(result).items()} == {"F": 100, "M": 10}


def test_totals_of_counts_and_an_average_row_are_not_groups(tmp_path):
    path = tmp_path / "summary.csv"
    path.write_text(
        lines("g,pred,n", "F,1,20", "F,0,80", "M,1,50", "M,0,50", "Total,1,70", "Total,0,130")
    )
    assert list(by_group(eh.audit(path, groups="g", decision="pred", count="n"))) == ["F", "M"]
    path.write_text(lines("g,x", 'F,"($1,200.50)"', "M,$3", "Average,-598.75"))
    means = by_group(eh.audit(path, groups="g", value="x"))
    assert {name: entry["rates"]["mean"]["value"] for name, entry in means.items()} == {
        "F": -1200.5,
        "M": 3,
    }


def test_a_group_called_total_is_data(tmp_path):
    path = tmp_path / "firms.csv"
    path.write_text(lines("g,pred", "Total,0", "Shell,1", "Total,1"))
    assert by_group(eh.audit(path, groups="g", decision="pred"))["Total"]["n"] == 2


def test_thousands_in_a_count_need_no_option_but_in_a_weight_may(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text(lines("g;pred;n", "a;1;1.234", "a;0;12.500"))
    assert by_group(eh.audit(path, groups="g", decision="pred", count="n"))["a"]["n"] == 13_734
    with pytest.raises(eh.InputError, match="decimal mark or a thousands separator"):
        eh.audit(path, groups="g", decision="pred", weight="n")
    weighted = eh.audit(path, groups="g", decision="pred", weight="n", decimal=".")
    assert by_group(weighted)["a"]["weighted_counts"]["selected"] == 1.234


BAD = {
    "is empty": "\n\n",
    "has no rows": lines(HEADER),
    'no column "score". Did you mean "scores"?': CLEAN.replace("score", "scores"),
    "no header row": lines(*LINES),
    'more than one column called "y"': lines(
        HEADER + ",Y ", *(line + ",1" for line in LINES)
    ).replace("Y ", "y"),
    "Line 4 of": lines(HEADER, *LINES[:2], "Washington, DC,0.5,1,2", *LINES[2:]),
    "quote mark that is not closed": lines(HEADER, *LINES * 5, '"a,0.5,1,2', *LINES),
    'holds "high", which is not a number': lines(HEADER, *LINES, "a,high,1,2", *LINES),
    "infinite": lines(HEADER, *LINES * 20, "a,inf,1,2", *LINES),
    "which is infinite": lines(HEADER, "a,-Infinity,1,2", *LINES),
    "mixes decimal points and commas": lines(HEADER, *LINES, 'a,"0,5",1,2', *LINES),
    "mixes percentages": lines(HEADER, "a,40%,1,2", *LINES),
    "is blank in 1 row": lines(HEADER, "a,0.5,1,NaN", *LINES),
    "stray quote mark": lines(
        HEADER + ",note", LINES[0] + ',"', *(x + ",ok" for x in LINES), LINES[0] + ',"'
    ),
    "is not text": bytes(range(256)) * 40,
    "damaged gzip": gzip.compress(CLEAN.encode())[:-20],
    "cannot be opened as a workbook": b"PK\x03\x04 and no more",
    "cannot be read": b"PAR1 and no more",
    "Line 2 of": '{"g": "a", "score": 1, "y": 1, "w": 1}\n{"g": oops}\n',
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gets_a_message_that_names_the_cause(cause, tmp_path):
    path = tmp_path / "bad.csv"
    path.write_bytes(BAD[cause] if isinstance(BAD[cause], bytes) else BAD[cause].encode())
    with pytest.raises(eh.InputError, match=re.escape(cause)):
        audit(path)


def test_pythons_nan_in_json_lines_is_a_blank(tmp_path):
    path = tmp_path / "nan.jsonl"
    path.write_text(
        ROWS.write_ndjson() + json.dumps({"g": "a", "score": float("nan"), "y": 1, "w": 1})
    )
    assert audit(path)[0] == {"read": 61, "used": 60}


def test_an_overlong_line_is_refused(tmp_path):
    path = tmp_path / "long.csv.gz"
    path.write_bytes(gzip.compress(b"x" * 2 * text.MOST_LINE_BYTES, 1))
    with pytest.raises(eh.InputError, match="line longer than 16 MB"):
        audit(path)


def test_an_id_given_as_a_group_is_refused_without_reading_the_file(tmp_path):
    path = tmp_path / "ids.parquet"
    ids = pl.select(id=pl.int_range(6_000_000)).lazy()
    ids.select(id="applicant-" + pl.col("id").cast(pl.String), pred=1).sink_parquet(path)
    peak = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    audit_it = f"eh.audit({str(path)!r}, groups='id', decision='pred')"
    script = f"import evenhand as eh\ntry: {audit_it}\nexcept eh.InputError as e: print(e)\n{peak}"
    *message, kilobytes = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert "Is it an id?" in message[0]
    assert int(kilobytes) < 300_000


@pytest.mark.parametrize(
    ("extra", "cause"), [("more.csv", "other tables"), ("_delta_log/0", "Delta")]
)
def test_a_folder_whose_parquet_files_are_not_the_whole_truth_is_refused(extra, cause, tmp_path):
    pl.DataFrame({"g": ["a", "b"], "d": [0, 1]}).write_parquet(tmp_path / "rows.parquet")
    (tmp_path / extra).parent.mkdir(exist_ok=True)
    (tmp_path / extra).write_text("g,d\na,1\n")
    with pytest.raises(eh.InputError, match=cause):
        eh.audit(tmp_path, groups="g", decision="d")


def test_a_short_footer_is_left_out_with_its_totals_and_never_quoted(tmp_path):
    (tmp_path / "rows.csv").write_text("g,d,x\na,1,1\nb,0,1\nTotal,1,2\nJane Roe,,\n")
    result = eh.audit(tmp_path / "rows.csv", groups="g", decision="d").to_dict()
    assert result["rows"] == {"read": 2, "used": 2}
    assert "Jane" not in str(result)
