"""Time WEFE's WEAT with 10,000 permutations: `VECTORS.npz SETS`, with four lists as JSON."""

import json
import sys

import numpy as np
from gensim.models import KeyedVectors
from wefe.metrics import WEAT
from wefe.query import Query
from wefe.word_embedding_model import WordEmbeddingModel

from benchmarks.clock import patiently

arrays = np.load(sys.argv[1])
keyed = KeyedVectors(arrays["vectors"].shape[1])
keyed.add_vectors(arrays["words"].tolist(), arrays["vectors"])
x, y, a, b = json.loads(sys.argv[2])
query, model = Query([x, y], [a, b]), WordEmbeddingModel(keyed)
options = {"calculate_p_value": True, "p_value_iterations": 10_000}
print(json.dumps(patiently(lambda: WEAT().run_query(query, model, **options))))
