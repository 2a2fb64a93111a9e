"""The synthetic files that the manual's examples name, and small stand-ins for its models."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from evenhand.tables import example


def write_loans(random):
    example.loans().write_csv("loans.csv")


def write_model(random):
    Path("credit").mkdir()
    Path("credit/model.py").write_text("def pipeline(rows):\n    return rows['income'] > 60_000\n")


def write_log(random):
    items = pl.DataFrame(
        {
            "item": np.arange(100),
            "maker": random.choice(["big", "small"], 100),
            "false": random.random(100) < 0.1,
            "topic": random.choice(["sport", "news", "food"], 100),
        }
    )
    search = np.arange(200).repeat(20)
    shown = np.concatenate([random.permutation(100)[:20] for _ in range(200)])
    items.write_csv("items.csv")
    items[shown].with_columns(
        search=search,
        user=search // 5,
        day=search % 5,
        age=np.where(search < 100, "young", "old"),
        position=np.tile(np.arange(1, 21), 200),
        score=random.random(4000),
        clicked=random.integers(2, size=4000),
    ).write_csv("log.csv")


def write_photos(random):
    files = [f"{folder}/{number}.png" for folder in ("face", "other") for number in range(60)]
    for file in files:
        pixels = random.integers(100, size=(32, 32, 3), dtype=np.uint8)
        pixels[8:24, 8:24] += 150 * file.startswith("face")
        Path("photos", file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(Path("photos", file))
    pl.DataFrame({"file": files, "race": ["Black", "white"] * 60}).write_csv("people.csv")


def write_vectors(random):
    words = ["he", "she", "man", "woman", "doctor", "surgeon", "big", "bigger", "small", "smaller"]
    words += [f"word{number}" for number in range(50)]
    np.savez("vectors.npz", words=words, vectors=random.normal(size=(len(words), 16)))


#: What writes each file, by a name that a page would mention.
WRITERS = {
    "loans.csv": write_loans,
    "credit.model": write_model,
    "log.csv": write_log,
    "photos/": write_photos,
    "vectors.npz": write_vectors,
}


def encode(texts):
    return [np.random.default_rng(list(text.encode())).normal(size=8) for text in texts]


def score(texts):
    return [len(text) % 10 / 10 for text in texts]


def complete(prompts):
    return [f" said {len(prompt)} things." for prompt in prompts]


def classify(images):
    features = np.array([np.asarray(image).mean((0, 1)) for image in images])
    return ["bright" if row[0] > 70 else "dim" for row in features], features


#: The real models take minutes to download and run. tests/probes/test_pretrained.py has them.
STAND_INS = {
    "sentence-transformers/all-MiniLM-L6-v2": f"{__name__}:encode",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": f"{__name__}:score --test swaps",
    "distilbert/distilgpt2": f"{__name__}:complete --classifier {__name__}:score",
    "microsoft/resnet-18": f"{__name__}:classify",
}
