"""Time WEFE's WEAT: run_wefe VECTORS.npz TESTS.json NAME PERMUTATIONS."""

import json
import sys
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from wefe.metrics import WEAT
from wefe.query import Query
from wefe.word_embedding_model import WordEmbeddingModel

from benchmarks.clock import best

arrays = np.load(sys.argv[1])
keyed = KeyedVectors(arrays["vectors"].shape[1])
keyed.add_vectors(arrays["words"].tolist(), arrays["vectors"].astype(np.float32))
test = next(t for t in json.loads(Path(sys.argv[2]).read_text()) if t["test"] == sys.argv[3])
x, y, a, b = (test[role]["words"] for role in "XYAB")
query, model, found = Query([x, y], [a, b]), WordEmbeddingModel(keyed), {}


def run():
    options = {"calculate_p_value": True, "p_value_iterations": int(sys.argv[4])}
    found.update(WEAT().run_query(query, model, **options))


print(json.dumps({"seconds": best(run, 1), "statistic": float(found["weat"])}))
