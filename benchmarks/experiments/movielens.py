"""A recommender trained on the MovieLens ratings, before and after each way of re-ranking."""

import numpy as np
import polars as pl
from sklearn.utils.extmath import randomized_svd

from benchmarks.harness import data_folder
from evenhand.audits.rankings.audit import audit_ranking
from evenhand.mitigate.ranking import rerank

FACTORS, CANDIDATES, HITS, TOP = 20, 300, 450, 10


def read(folder):
    """Ratings, with how far through its user's history each is; and the films that were rated."""
    columns = ["userId", "movieId", "rating", "timestamp"]
    ratings = pl.read_csv(folder / "movielens" / "ratings.csv.gz", columns=columns)
    ratings = ratings.sort("timestamp", "movieId").with_columns(
        user=pl.col("userId").rank("dense") - 1,
        film=pl.col("movieId").rank("dense") - 1,
        through=(pl.int_range(pl.len()) / pl.len()).over("userId"),
    )
    titles = pl.read_csv(folder / "movielens" / "movies.csv.gz")
    films = ratings.group_by("film", "movieId").agg(seen=(pl.col("through") < 0.8).sum())
    films = films.join(titles, on="movieId").sort("film")
    hit = pl.col("seen").rank("ordinal", descending=True) <= HITS
    films = films.with_columns(
        hit=hit, fame=pl.when(hit).then(pl.lit("hit")).otherwise(pl.lit("tail"))
    )
    return ratings, films.select("film", "genres", "hit", "fame")


def recommend(history, shape, count):
    """Each user's best unseen films, by a truncated SVD of who rated what."""
    watched = np.zeros(shape, dtype=np.float32)
    watched[history["user"], history["film"]] = 1
    left, strengths, right = randomized_svd(watched, FACTORS, random_state=0)
    scores = np.where(watched > 0, -np.inf, (left * strengths) @ right)
    best = np.argsort(-scores, axis=1)[:, :count]
    users = np.arange(shape[0]).repeat(count)
    found = {"user": users, "film": best.ravel(), "score": scores[users, best.ravel()]}
    return pl.DataFrame(found).cast({"user": pl.UInt32, "film": pl.UInt32})


def main():
    ratings, films = read(data_folder())
    shape = ratings["user"].max() + 1, len(films)
    past, later = ratings.filter(pl.col("through") < 0.8), ratings.filter(pl.col("through") >= 0.8)
    liked = later.filter(pl.col("rating") >= 4).select("user", "film", liked=1)
    activity = past.group_by("user").agg(ratings=pl.len())
    candidates = (
        recommend(past, shape, CANDIDATES)
        .join(films, on="film")
        .join(activity, on="user")
        .join(liked, on=["user", "film"], how="left")
        .fill_null(0)
        .sort("user", "score", descending=[False, True])
    )
    before = candidates.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
    shown = {"user": "user", "item": "film", "catalogue": films, "flagged": "hit"}
    print(audit_ranking(before.filter(pl.col("rank") <= TOP), rank="rank", groups="fame", **shown))
    served = {"user_groups": "ratings", "bins": {"ratings": [40, 120]}, "relevance": "liked"}
    print(audit_ranking(before, user="user", rank="rank", **served))
    stages = [
        recommend(ratings.filter(pl.col("through") < stage / 5), shape, TOP).with_columns(
            stage=stage
        )
        for stage in range(1, 6)
    ]
    followed = {"topic": "genres", "time": "stage", "item": "film", "catalogue": films}
    print(audit_ranking(pl.concat(stages), user="user", score="score", **followed))

    methods = {
        "fair": {"target": {"tail": 0.5}},
        "detconstsort": {"target": {"tail": 0.5}},
        "exposure": {},
        "calibrated": {"topic": "genres", "history": past.join(films, on="film")},
    }
    for method, own in methods.items():
        options = {"query": "user", "score": "score", "groups": "fame", "method": method, **own}
        result = rerank(candidates, relevance="liked", **options)
        print(result)
        after = result.table().filter(pl.col("new_rank") <= TOP)
        print(audit_ranking(after, rank="new_rank", **shown).findings[0].finding, end="\n\n")


if __name__ == "__main__":
    main()
