"""Countries by any usual name or code, and a world map of them."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from evenhand.report import charts
from evenhand.report.blocks import Chart

#: Common spellings that ISO 3166 does not list, by ISO code. Model-written.
_ALSO_CALLED = {
    "BHS": ["Bahamas, The"],
    "BRN": ["Brunei"],
    "CIV": ["Ivory Coast"],
    "COD": ["Congo, Dem. Rep.", "Democratic Republic of the Congo", "DR Congo", "Congo-Kinshasa"],
    "COG": ["Congo, Rep.", "Congo-Brazzaville"],
    "CPV": ["Cape Verde"],
    "EGY": ["Egypt, Arab Rep."],
    "FSM": ["Micronesia", "Micronesia, Fed. Sts."],
    "GBR": ["UK", "Great Britain"],
    "GMB": ["Gambia, The"],
    "HKG": ["Hong Kong SAR, China"],
    "IRN": ["Iran, Islamic Rep."],
    "KOR": ["Korea, Rep.", "Republic of Korea"],
    "LAO": ["Lao PDR"],
    "MAC": ["Macau", "Macao SAR, China"],
    "MKD": ["Macedonia"],
    "MMR": ["Burma"],
    "NLD": ["Holland"],
    "PRI": ["Puerto Rico (US)"],
    "PRK": ["Korea, Dem. People's Rep."],
    "PSE": ["Palestine", "West Bank and Gaza"],
    "RUS": ["Russia"],
    "SOM": ["Somalia, Fed. Rep."],
    "SWZ": ["Swaziland"],
    "TLS": ["East Timor"],
    "TUR": ["Turkey"],
    "VAT": ["Vatican City", "Holy See"],
    "VEN": ["Venezuela, RB"],
    "VIR": ["US Virgin Islands"],
    "YEM": ["Yemen, Rep."],
}
_HINT = re.compile(r"(?i)countr|nation|iso")
_ABSENT, _UNLISTED = "#4a4f57", "#eef0f2"


def _key(name: str) -> str:
    """The same for "St. Lucia" and "Saint Lucia", and with or without accents."""
    plain = unicodedata.normalize("NFKD", name).casefold().replace("&", "and")
    return re.sub(r"[\W_]", "", re.sub(r"^the\b|\bst\b", lambda m: "saint" * (m[0] == "st"), plain))


@cache
def _table() -> dict[str, str]:
    import pycountry

    # Kosovo has no ISO number. The outlines know it by name.
    table = dict.fromkeys(("kosovo", "xk", "xkx"), "Kosovo")
    for country in pycountry.countries:
        names = [value for field, value in country if field != "flag"]
        names += [str(int(country.numeric)), *_ALSO_CALLED.get(country.alpha_3, ())]
        table |= {_key(name): country.numeric for name in names}
    return table


def code_of(name: str) -> str | None:
    """The ISO 3166 number of a country, given its name or any of its codes."""
    return _table().get(_key(name))


def are_countries(column: str, names: Sequence[str], reference: Sequence[str]) -> bool:
    """Whether a column's names, and those that it is compared with, are mostly countries."""
    # Short codes alone could as well be states, or any numbered groups.
    spelled_out = any(len(name) > 2 and not name.isdigit() for name in (*names, *reference))
    if not (spelled_out or _HINT.search(column)):
        return False
    return all(
        sum(code_of(name) is not None for name in side) > len(side) * 2 / 3
        for side in (names, reference)
    )


def world_map(name: str, title: str, ratios: Mapping[str, float]) -> Chart:
    """Each country, by its code, coloured by its share of the data over its share of people."""
    outlines = json.loads((files("evenhand") / "data" / "countries-110m.json").read_bytes())
    rows = [
        {"code": code, "level": math.log2(ratio) if ratio else None, "absent": not ratio}
        for code, ratio in ratios.items()
    ]
    legend = {
        "title": "Share of the data over share of people. Dark grey: absent.",
        "titleLimit": 0,
        "titleFontWeight": "normal",
        "titleFontSize": 12,
        "gradientLength": 300,
        "values": [-3, -2, -1, 0, 1, 2, 3],
        "labelExpr": "datum.value < 0 ? '1/' + pow(2, -datum.value) : pow(2, datum.value) + ''",
    }
    colours = [charts.VERMILION, "#f7f3e8", charts.BLUE]
    scale = {"domain": [-3, 0, 3], "range": colours, "clamp": True, "interpolate": "lab"}
    border = {"stroke": "white", "strokeWidth": 0.4}
    shade = {"color": charts.field("level", scale=scale, legend=legend)}
    found = {"data": {"values": rows}, "key": "code", "fields": ["level", "absent"]}
    body = {
        "width": 680,
        "height": 330,
        "projection": {"type": "equalEarth"},
        "data": {"values": outlines, "format": {"type": "topojson", "feature": "countries"}},
        "transform": [
            {"filter": "datum.id != '010'"},  # Antarctica
            {"calculate": "datum.id || datum.properties.name", "as": "code"},
            {"lookup": "code", "from": found},
        ],
        "layer": [
            charts.mark("geoshape", {}, "datum.absent == null", fill=_UNLISTED, **border),
            charts.mark("geoshape", {}, "datum.absent", fill=_ABSENT, **border),
            charts.mark(
                "geoshape", shade, "datum.absent === false", stroke=charts.FAINT, strokeWidth=0.3
            ),
        ],
    }
    return charts.chart(name, title, [], body)
