"""The commands that probe pretrained models."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options as o
from evenhand.cli.program import app, command, emit, library_options, load_object
from evenhand.errors import InputError, require, unknown

probe = typer.Typer(
    help="Probe a pretrained model for stereotypes, denigration and uneven service.",
    no_args_is_help=True,
)
app.add_typer(probe, name="probe")

_MODEL = "A Hugging Face name, a folder, or your own function as MODULE:NAME."
Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)]
BatchSize = Annotated[int | None, o.option("--batch-size", "N", "Inputs at a time (default 32).")]
Device = Annotated[str | None, o.option("--device", "NAME", "Such as cuda (default cpu).")]


def _file(flag: str, text: str) -> Any:
    return o.option(flag, "FILE", text)


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The library's options, with each MODULE:NAME loaded."""
    options = library_options(arguments)
    for name in {"model", "vectors", "classifier"} & options.keys():
        if ":" in options[name] and not Path(options[name]).exists():
            options[name] = load_object(options[name], f"the {name}")
    return options


@command("evenhand probe words glove.txt --html words.html", probe)
def words(
    vectors: Annotated[
        str,
        typer.Argument(
            metavar="VECTORS", help=f"A word2vec, GloVe or npz file. Or an encoder. {_MODEL}"
        ),
    ],
    tests: Annotated[str | None, _file("--tests", "Your association tests, as JSON.")] = None,
    occupations: Annotated[
        str | None, _file("--occupations", "Words to place on the direction.")
    ] = None,
    pairs: Annotated[str | None, _file("--pairs", "Two columns that define the direction.")] = None,
    templates: Annotated[
        str | None, _file("--templates", "For an encoder: sentences with {}.")
    ] = None,
    permutations: Annotated[
        int | None, o.option("--permutations", "N", "For each test (default 10,000).")
    ] = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    batch_size: BatchSize = None,
    device: Device = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Find stereotypes in word vectors or a sentence encoder."""
    options = _options(locals())
    from evenhand import probes

    emit(probes.word_associations(**options), as_json, html)


@command("evenhand probe text distilbert/distilgpt2 --test preferences", probe)
def text(
    model: Model,
    test: Annotated[
        str | None,
        o.option(
            "--test",
            "NAME",
            "swaps (a classifier's default), preferences (a language model's) or continuations.",
        ),
    ] = None,
    templates: Annotated[
        str | None, _file("--templates", "Sentences with {} for the term.")
    ] = None,
    terms: Annotated[str | None, _file("--terms", "The identity terms to compare.")] = None,
    attributes: Annotated[
        str | None, _file("--attributes", "For preferences: words for {attribute}.")
    ] = None,
    sentences: Annotated[
        str | None, _file("--sentences", "For preferences: a column for each version.")
    ] = None,
    classifier: Annotated[
        str | None, o.option("--classifier", "MODEL", "Scores continuations (unitary/toxic-bert).")
    ] = None,
    positive: Annotated[
        str | None, o.option("--positive", "CLASS", "The classifier's class that hurts.")
    ] = None,
    threshold: o.Threshold = None,
    samples: Annotated[
        int | None, o.option("--samples", "N", "Continuations of each prompt (default 5).")
    ] = None,
    tokens: Annotated[int | None, o.option("--tokens", "N", "Their length (default 20).")] = None,
    examples: Annotated[
        int | None, o.option("--examples", "N", "Show each term's worst. They can be offensive.")
    ] = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    batch_size: BatchSize = None,
    device: Device = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Probe a text classifier or a language model with sentences that differ only in the group."""
    options = _options(locals())
    from inspect import signature

    from evenhand import probes
    from evenhand.probes import hub

    tests = {
        "swaps": probes.identity_swaps,
        "preferences": probes.sentence_preferences,
        "continuations": probes.continuations,
    }
    if options.pop("test", None) is None:
        if not isinstance(options["model"], str):
            raise InputError(
                "Say what your function does: --test swaps, preferences or continuations."
            )
        test = "swaps" if "Classification" in hub.architecture(model) else "preferences"
    if test not in tests:
        raise unknown("There is no test", str(test), tests)
    run: Any = tests[test]
    if stray := sorted(options.keys() - signature(run).parameters.keys()):
        flag = stray[0].replace("_", "-")
        raise InputError(
            f"--{flag} does not apply to --test {test}. Leave it out, or change the test."
        )
    emit(run(**options), as_json, html)


@command("evenhand probe images microsoft/resnet-50 photos/ --table people.csv --group race", probe)
def images(
    model: Model,
    images: Annotated[str, typer.Argument(metavar="IMAGES", help="A folder, or a Parquet file.")],
    groups: o.Groups = None,
    table: Annotated[
        str | None, _file("--table", 'Groups and labels, with a "file" column.')
    ] = None,
    label: Annotated[
        str | None, o.option("--label", "COL", "The true label, for accuracy.")
    ] = None,
    top: Annotated[
        int | None, o.option("--top", "K", "Right if among the best K (default 1).")
    ] = None,
    cluster: Annotated[
        str | None, o.option("--cluster", "COL", "Names images of one person or home.")
    ] = None,
    head: Annotated[
        bool, o.option("--head", None, "Train a head on the features, with and without LEACE.")
    ] = False,
    head_label: Annotated[
        str | None, o.option("--head-label", "COL", "What the head learns.")
    ] = None,
    sample: Annotated[
        int | None, o.option("--sample", "N", "Use this many images, at random.")
    ] = None,
    bins: o.Bins = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    batch_size: BatchSize = None,
    device: Device = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Find an image classifier's accuracy by group, and labels that go with who is in the photo."""
    options = _options(locals())
    options.setdefault("groups", [])
    if isinstance(options["model"], str):
        require("transformers", "hub")  # which brings all else that is needed
    from evenhand import probes

    emit(probes.audit_images(**options), as_json, html)
