import pickle

import numpy as np
import pytest
from applicants import applicants
from scipy.linalg import orth, sqrtm

from evenhand.mitigate import ConceptEraser
from evenhand.mitigate.pre.erasure import Eraser

random = np.random.default_rng(0)
CODES = random.integers(3, size=900)
VECTORS = (random.normal(size=(900, 8)) + random.normal(size=(3, 8))[CODES]) @ random.random((8, 8))


def group_means(matrix, codes=CODES):
    return np.array([matrix[codes == code].mean(axis=0) for code in np.unique(codes)])


def test_it_is_the_published_formula():
    centred = VECTORS - VECTORS.mean(axis=0)
    whiten = np.linalg.inv(sqrtm(np.cov(centred.T)))
    basis = orth(whiten @ centred.T @ np.eye(3)[CODES], rcond=1e-8)
    expected = VECTORS - centred @ (np.linalg.inv(whiten) @ basis @ basis.T @ whiten).T
    eraser = Eraser.fit(VECTORS, CODES)
    assert eraser.rank == 2
    assert eraser(VECTORS) == pytest.approx(expected)
    assert eraser(np.asfortranarray(VECTORS)) == pytest.approx(expected)
    assert eraser(VECTORS[0]) == pytest.approx(expected[0])
    assert Eraser.fit(VECTORS, np.eye(3)[CODES])(VECTORS) == pytest.approx(expected)


def test_group_means_coincide_despite_repeated_constant_and_tiny_columns():
    awkward = np.column_stack([VECTORS, VECTORS[:, 0], np.full(900, 0.1), 1e-6 * (CODES == 1)])
    erased = Eraser.fit(awkward, CODES)(awkward)
    assert np.ptp(group_means(erased), axis=0).max() < 1e-10
    assert np.ptp(erased[:, -1]) < 1e-12


def test_a_continuous_concept_is_left_uncorrelated():
    concept = VECTORS[:, 0] + random.normal(size=900)
    erased = Eraser.fit(VECTORS, concept)(VECTORS)
    assert np.cov(erased.T, concept)[-1, :-1] == pytest.approx(0, abs=1e-10)


def test_an_embedding_keeps_its_units_and_its_precision():
    rows = np.column_stack([CODES, VECTORS]).astype(np.float32)
    erased = ConceptEraser(groups=0).fit_transform(rows)
    assert erased.dtype == np.float32
    assert erased.mean(axis=0) == pytest.approx(VECTORS.mean(axis=0), abs=1e-4)


def test_a_table_with_text_is_encoded_and_needs_no_group_later():
    X, _ = applicants(600)
    eraser = ConceptEraser(groups="group").fit(X)
    erased = eraser.transform(X.drop("group"))
    assert np.ptp(group_means(erased, X["group"].to_numpy()), axis=0).max() < 1e-10
    names = {"skill", "zone", "club=golf", "club=chess", "years", "years is blank"}
    assert set(eraser.get_feature_names_out()) == names


def test_the_summary_admits_what_a_nonlinear_probe_still_finds(open_page):
    codes = CODES % 2
    shifted, spread = codes + random.normal(size=900), (1 + 5 * codes) * random.normal(size=900)
    summary = ConceptEraser(groups=0).fit(np.column_stack([codes, shifted, spread])).summary_
    (before, after), (_, trees) = summary.probes["linear"], summary.probes["trees"]
    assert before.above_chance
    assert not after.above_chance
    assert trees.above_chance
    assert summary.to_dict()["met"] is False
    assert summary.table()["probe"].to_list() == ["linear", "trees"]
    assert "still recovers the group" in open_page(summary).inner_text("body")


def test_a_pickle_holds_the_probes_result_and_nobodys_rows():
    rows = np.column_stack([CODES, VECTORS])
    saved = pickle.dumps(ConceptEraser(groups=0).fit(rows))
    assert rows[5, 3].tobytes() in pickle.dumps(rows)
    assert rows[5, 3].tobytes() not in saved
    assert pickle.loads(saved).summary_.probes["linear"][0].above_chance
