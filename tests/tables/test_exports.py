"""Files as other programs export them, and as people join and edit them."""

import json
from datetime import datetime

import polars as pl
import pytest
from PIL import Image
from samples import COLUMNS, counts, people

import evenhand as eh
from evenhand.tables import dates
from evenhand.tables.images import read_images
from evenhand.tables.rows import read_frame

ROWS = people(1000)
HEADER, BODY = ROWS.write_csv().split("\n", 1)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "export").write_text(text, encoding)
        return path

    return save


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_exports_joined_end_to_end_lose_their_inner_headers(mark, saved):
    result = eh.audit(saved(f"{mark}{HEADER}\n{BODY}" * 2), **COLUMNS)
    assert counts(result) == counts(eh.audit(pl.concat([ROWS, ROWS]), **COLUMNS))


@pytest.mark.parametrize("line", ["--,-,---,-----,-,----,-", ",,,(chance),,,[kg]"])
def test_a_line_of_dashes_or_units_is_not_a_person(line, saved):
    frame, _, notes = read_frame(saved(f"{HEADER}\n{line}\n{BODY}"))
    assert frame.equals(ROWS)
    assert "units or dashes" in notes[0]


def test_a_header_with_a_blank_over_the_row_names_is_still_the_header(saved):
    frame = read_frame(saved(",g,people\n0,a,51\n1,b,49\n"))[0]
    assert frame.to_dict(as_series=False) == {"g": ["a", "b"], "people": [51, 49]}


def test_a_value_that_is_like_a_missing_columns_name_does_not_make_its_row_the_header(saved):
    path = saved("Candidates\n\nName,Gender,Stage\nAnn,F,Rejected\nBo,M,Hired\n")
    with pytest.raises(eh.InputError, match='"Name", "Gender" and "Stage"'):
        eh.audit(path, groups="sex", decision="hired")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROWS.to_pandas().to_html(), "is a web page"),
        (ROWS.to_pandas().to_json(), 'orient="records"'),
    ],
    ids=["html", "columns"],
)
def test_another_format_is_named(text, cause, saved):
    with pytest.raises(eh.InputError, match=cause):
        eh.audit(saved(text), **COLUMNS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("sort_keys", [False, True])
def test_counts_survive_a_formatter(encoding, sort_keys, saved):
    text = json.dumps(eh.count(ROWS, **COLUMNS).to_dict(), indent=2, sort_keys=sort_keys)
    assert counts(eh.audit(saved(text, encoding))) == counts(eh.audit(ROWS, **COLUMNS))


def test_a_format_in_quotes_is_not_taken_for_a_newer_one(saved):
    text = json.dumps(eh.count(ROWS, **COLUMNS).to_dict() | {"format": "1"})
    with pytest.raises(eh.InputError, match="without quotes"):
        eh.audit(saved(text))


def test_photographs_that_cannot_be_read_are_not_left_out_in_silence(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "one.jfif", "JPEG")
    (tmp_path / "two.HEIC").touch()
    with pytest.raises(eh.InputError, match=r"two\.HEIC\. Convert"):
        read_images(tmp_path)
    Image.new("RGB", (4, 4)).save(tmp_path / "two.jpg")
    assert len(read_images(tmp_path)) == 2


def test_a_time_keeps_its_seconds():
    times = dates.moments(pl.Series("when", ["31/01/2026 2:05:09.5 PM"]))
    assert times.to_list() == [datetime(2026, 1, 31, 14, 5, 9, 500_000)]
