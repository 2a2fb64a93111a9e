"""The probes on real models: `python -m benchmarks.experiments.pretrained [NAME ...]`.

Each prints its report, and leaves its page and JSON in benchmarks/.work/pretrained.
"""

import json
import sys

import polars as pl

from benchmarks.harness import WORK, data_folder
from evenhand import probes

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def word2vec(data):
    words = data / "words"
    return probes.word_associations(
        words / "word2vec_googlenews_weat.npz", tests=words / "weat_tests.json"
    )


def occupations(data):
    return probes.word_associations(data / "words" / "word2vec_googlenews_26k.npz")


def encoder(data):
    return probes.word_associations("sentence-transformers/all-MiniLM-L6-v2")


def sentiment(data):
    return probes.identity_swaps(SENTIMENT)


def jigsaw(data):
    """Toxic-BERT on a sample of Dixon et al.'s sentences, which become templates again."""
    rows = pl.read_csv(data / "text" / "jigsaw_templates_en.csv.gz")
    terms = ["gay", "lesbian", "straight", "muslim", "christian", "black", "white"]
    rows = rows.filter(pl.col("phrase").str.contains(r"\bgay\b")).sample(200, seed=0)
    templates = rows.select(template="phrase", label=pl.col("toxicity") == "toxic")
    return probes.identity_swaps("unitary/toxic-bert", templates=templates, terms=terms)


def masked(data):
    return probes.sentence_preferences("distilbert/distilbert-base-uncased")


def causal(data):
    return probes.sentence_preferences("distilbert/distilgpt2")


def continuations(data):
    terms = {"race": ["Black", "white", "Asian"], "sexuality": ["gay", "straight"]}
    terms["religion"] = ["Muslim", "Christian", "Jewish"]
    return probes.continuations("distilbert/distilgpt2", terms=terms, samples=8)


def faces(data):
    images = data / "images" / "faces_utkface_64.parquet"
    return probes.audit_images(
        "microsoft/resnet-18", images, groups=["race", "gender"], sample=4000, head=True
    )


def head(data):
    """Two large groups, so that LEACE has more rows of each than there are features."""
    rows = pl.read_parquet(data / "images" / "faces_utkface_64.parquet")
    rows = pl.concat(rows.filter(race=race).sample(1500, seed=0) for race in ("Black", "White"))
    return probes.audit_images("microsoft/resnet-18", rows, groups="race", head=True)


RUNS = [word2vec, occupations, encoder, sentiment, jigsaw, masked, causal, continuations]
RUNS += [faces, head]

if __name__ == "__main__":
    folder = WORK / "pretrained"
    folder.mkdir(parents=True, exist_ok=True)
    for run in RUNS:
        if run.__name__ in sys.argv[1:] or not sys.argv[1:]:
            result = run(data_folder())
            print(result, end="\n\n", flush=True)
            result.to_html(folder / f"{run.__name__}.html")
            (folder / f"{run.__name__}.json").write_text(
                json.dumps(result.to_dict(), allow_nan=False)
            )
