"""Synthetic inputs for the speed table: a hospital's triage, a search log, words and pictures.

A piece of work names the inputs that it takes as its parameters, and they are made before the
clock starts.
"""

import inspect
import io
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from PIL import Image
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from torch import nn

import evenhand as eh
from evenhand.probes import hub
from evenhand.tables.directions import GENDER_PAIRS
from evenhand.tables.vectors import read_vectors

GROUPS = ["language", "sex"]
GRAPH = {"lab0": ["sex"], "lab1": ["sex", "lab0"], "visits": ["sex", "age"]}


class Batch(NamedTuple):
    """A small network, and a batch for it."""

    model: nn.Sequential
    x: torch.Tensor
    y: torch.Tensor
    group: torch.Tensor

    def logits(self):
        return self.model(self.x)[:, 0]


def pretrained(name, job):
    """An input that is a loaded model, the same at every size."""
    load = cache(partial(hub.load, name, f"AutoModelFor{job}", "cpu"))
    return property(lambda _: load())


@dataclass
class Inputs:
    """`size` counts rows, words, texts or images. Vary the other fields to see how work grows."""

    size: int
    folder: Path
    groups: int = 5
    labs: int = 4
    clinics: int = 12
    length: int = 25
    seed: int = 7919

    classifier = pretrained(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "SequenceClassification"
    )
    masked_model = pretrained("distilbert/distilbert-base-uncased", "MaskedLM")
    writer = pretrained("distilbert/distilgpt2", "CausalLM")
    resnet = pretrained("microsoft/resnet-18", "ImageClassification")

    def bind(self, work):
        names = [
            p.name for p in inspect.signature(work).parameters.values() if p.default is p.empty
        ]
        return partial(work, *(getattr(self, name) for name in names))

    def fill(self, text):
        """`text` with each `{name}` replaced by that input."""
        return text.replace("{", "{0.").format(self)

    @property
    def inputs(self):
        return self

    def random(self, stream):
        return np.random.default_rng([self.seed, stream])

    def draw(self, name, kinds, stream):
        """Names whose shares fall off as 1, 1/2, 1/3 and so on, and their codes."""
        shares = 1 / np.arange(1, kinds + 1)
        codes = self.random(stream).choice(kinds, self.size, p=shares / shares.sum())
        return pl.Series([f"{name} {i}" for i in range(kinds)]).gather(codes), codes

    def written(self, name, write):
        write(self.folder / name)
        return self.folder / name

    def listed(self, name, lines):
        return self.written(name, lambda path: path.write_text("\n".join(lines)))

    @cached_property
    def table(self):
        random, n = self.random(0), self.size
        language, spoken = self.draw("Língua", self.groups, 1)
        male, age = random.random(n) < 0.37, random.integers(18, 96, n, np.int16)
        labs = random.normal(size=(self.labs, n)) + 0.6 * male * (np.arange(self.labs) < 2)[:, None]
        need = labs[0] - 0.7 * labs[1] + 0.5 * labs[2] + (age - 60) / 30 - spoken / self.groups
        risk = expit(need + random.normal(0, 0.4 + 0.6 * spoken / self.groups))
        columns = {
            "language": language,
            "sex": pl.Series(["F", "M"]).gather(male.astype(int)),
            "clinic": self.draw("Clinic", self.clinics, 2)[0],
            "age": age,
            "visits": random.poisson(1 + male + age / 50).astype(np.int32),
            "pulse": pl.Series(random.normal(75, 9, n), dtype=pl.Float32).scatter(
                np.flatnonzero(random.random(n) < 0.04), None
            ),
            **{f"lab{i}": lab for i, lab in enumerate(labs)},
            "ill": (random.random(n) < expit(need)).astype(np.int8),
            "risk": risk,
            "sent": risk >= 0.5,
            "seen": (risk >= 0.5) ^ (random.random(n) < 0.06),
            "day": pl.Series(19_800 + np.arange(n) * 60 // n).cast(pl.Date),
        }
        return pl.DataFrame(columns)

    @cached_property
    def pandas(self):
        return self.table.to_pandas()

    @cached_property
    def X(self):
        return self.table.select(self.table.columns[:-5])

    @cached_property
    def y(self):
        return self.table["ill"].to_numpy()

    @cached_property
    def decided(self):
        return self.X.with_columns(self.table["ill", "sent"])

    @cached_property
    def features(self):
        return [name for name in self.X.columns if name not in GROUPS]

    @cached_property
    def matrix(self):
        """The features as standard scores and one-hot columns."""
        numbers = self.X.select(self.features).to_dummies("clinic").fill_null(75).to_numpy()
        return (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)

    @cached_property
    def numbers(self):
        """The features that are numbers."""
        return np.ascontiguousarray(self.matrix[:, self.clinics :])

    @cached_property
    def risk(self):
        return self.table["risk"].to_numpy()

    @cached_property
    def branches(self):
        return self.table.with_columns(branch=self.draw("Branch", 2000, 9)[0])

    @cached_property
    def codes(self):
        return self.table["language"].rank("dense").to_numpy().astype(int) - 1

    @cached_property
    def census(self):
        return self.X.select(GROUPS).head(self.size // 2)

    @cached_property
    def csv(self):
        return self.written("patients.csv", self.table.write_csv)

    @cached_property
    def decided_csv(self):
        return self.written("decided.csv", self.decided.write_csv)

    def repeated(self):
        """The columns of an audit, with at most a million different rows."""
        block = replace(self, size=min(self.size, 10**6)).table.select(*GROUPS, "ill", "sent")
        return pl.concat([block.lazy()] * (self.size // len(block)))

    @cached_property
    def long_csv(self):
        return self.written("long.csv", self.repeated().sink_csv)

    @cached_property
    def long_parquet(self):
        return self.written("long.parquet", self.repeated().sink_parquet)

    @cached_property
    def rule(self):
        options = {"groups": "language", "label": "ill", "score": "risk", "confidence": None}
        return eh.thresholds(self.table, **options, tolerance=0.01).rule

    @cached_property
    def rule_file(self):
        return self.written("rule.json", self.rule.save)

    @cached_property
    def entrant(self):
        """One row that the rule decides by lottery."""
        at = np.flatnonzero(self.rule.chance(self.table) % 1)[0]
        return self.pandas[["language", "risk"]][at : at + 1]

    @cached_property
    def model(self):
        """A logistic regression that sees the protected columns too."""
        encoder = make_column_transformer(
            (OneHotEncoder(), [*GROUPS, "clinic"]), ("passthrough", ["visits", "lab0", "lab1"])
        )
        return make_pipeline(encoder, LogisticRegression()).fit(self.X[:2000], self.y[:2000])

    @cached_property
    def policy(self):
        roles = ['groups = ["language"]', 'label = "ill"', 'decision = "sent"']
        return self.listed("policy.toml", [*roles, "[require.equalized_odds]", "tolerance = 0.9"])

    @cached_property
    def log(self):
        """Lists of `length` results, four for each user."""
        random, at = self.random(3), np.arange(self.size)
        columns = {
            "search": at // self.length,
            "user": at // (4 * self.length),
            "place": (at % self.length + 1).astype(np.int16),
            "seller": self.draw("Seller", self.groups, 4)[0],
            "topic": self.draw("Topic", self.clinics, 5)[0],
            "fit": random.beta(2, 3, self.size),
            "fake": random.random(self.size) < 0.07,
        }
        return pl.DataFrame(columns)

    @cached_property
    def log_csv(self):
        return self.written("log.csv", self.log.write_csv)

    @cached_property
    def topics(self):
        return self.log["topic"].to_dummies().to_numpy()

    @cached_property
    def embeddings(self):
        return self.random(6).standard_normal((self.size, 100), np.float32)

    @cached_property
    def words_file(self):
        return self.listed("words.txt", (f"w{i}" for i in range(self.size // 1000)))

    @cached_property
    def vectors_file(self):
        named = [word for pair in GENDER_PAIRS for word in pair]
        words = [*named, *(f"w{i}" for i in range(self.size - len(named)))]
        numbers = self.embeddings.copy()
        numbers[: len(named), 0] += np.tile([4, -4], len(GENDER_PAIRS))
        return self.written("vectors.npz", partial(np.savez, words=words, vectors=numbers))

    @cached_property
    def vectors(self):
        return read_vectors(self.vectors_file)

    @cached_property
    def texts(self):
        words = np.array(["she", "he", "her", "his", *(f"w{i}" for i in range(500))])
        drawn = words[self.random(7).zipf(1.3, (self.size, 14)) % len(words)]
        return [" ".join(row) for row in drawn]

    @cached_property
    def pixels(self):
        return self.random(8).integers(0, 256, (self.size, 32, 32, 3), np.uint8)

    @cached_property
    def pictures(self):
        def encoded(array):
            Image.fromarray(array).save(file := io.BytesIO(), "PNG")
            return file.getvalue()

        return self.table.select(GROUPS).with_columns(image=pl.Series(map(encoded, self.pixels)))

    @cached_property
    def pictures_file(self):
        return self.written("pictures.parquet", self.pictures.write_parquet)

    @cached_property
    def templates(self):
        return [f"Patient {n} in the waiting room is {{}} today." for n in range(self.size)]

    @cached_property
    def templates_file(self):
        return self.listed("templates.txt", self.templates)

    @cached_property
    def images(self):
        return torch.tensor(self.pixels).permute(0, 3, 1, 2) / 255

    @cached_property
    def batch(self):
        x = torch.tensor(self.matrix).float()
        model = nn.Sequential(nn.Linear(x.shape[1], 64), nn.ReLU(), nn.Linear(64, 1))
        return Batch(model, x, torch.tensor(self.y).long(), torch.tensor(self.codes))
