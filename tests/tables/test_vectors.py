import gzip
import pickle
import struct
from types import MappingProxyType

import numpy as np
import pytest

from evenhand import InputError
from evenhand.tables.directions import known_pairs, pair_direction
from evenhand.tables.vectors import Vectors, read_vectors

WORDS = {"she": [0.5, -1.0, 2.0], "fiancée": [0.25, 0.0, 32.0], "1999": [10.0, 3.0, -0.125]}
GLOVE = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in WORDS.items())


def binary(end=b"\n"):
    rows = (word.encode() + b" " + struct.pack("<3f", *v) + end for word, v in WORDS.items())
    return b"3 3\n" + b"".join(rows)


FORMS = {
    "glove": GLOVE.encode(),
    "word2vec text": b"3 3\n" + GLOVE.replace("\n", " \n").encode(),
    "binary": binary(),
    "binary without line ends": binary(b""),
    "gzipped binary": gzip.compress(binary()),
    "gzipped text": gzip.compress(GLOVE.encode()),
    "windows": b"\xef\xbb\xbf" + f"3 3\n{GLOVE}\n".replace("\n", "\r\n").encode(),
    "tabs": GLOVE.replace(" ", "\t").encode(),
    "utf-16": GLOVE.encode("utf-16"),
}


def plain(vectors):
    return {word: vector.tolist() for word, vector in vectors.items()}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_known_by_what_it_holds(form, tmp_path):
    (path := tmp_path / "vectors").write_bytes(FORMS[form])
    assert plain(read_vectors(path)) == WORDS
    assert list(read_vectors(path, limit=2)) == ["she", "fiancée"]


def test_a_binary_file_longer_than_one_read_is_whole(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4000, 300)).astype("<f4")
    rows = (f"w{i} ".encode() + row.tobytes() + b"\n" for i, row in enumerate(matrix))
    (path := tmp_path / "big.bin").write_bytes(b"4000 300\n" + b"".join(rows))
    vectors = read_vectors(path)
    assert vectors.words[-1] == "w3999"
    assert np.array_equal(vectors.matrix, matrix)


def test_words_may_hold_spaces_and_the_first_of_a_repeated_word_counts(tmp_path):
    (path := tmp_path / "glove.txt").write_text("a 1 2\n. . . 3 4\n\xa0 5 6\na 7 8\n", "utf-8")
    assert plain(read_vectors(path)) == {"a": [1, 2], ". . .": [3, 4], "\xa0": [5, 6]}


def test_any_mapping_will_do_and_it_saves_as_npz(tmp_path):
    read_vectors(MappingProxyType(WORDS)).save(tmp_path / "saved.npz")
    saved = read_vectors(tmp_path / "saved.npz")
    assert plain(saved) == WORDS
    with pytest.raises(InputError, match="is the input"):
        saved.save(tmp_path / "saved.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(WORDS), "is a pickle"),
        (b"", "is empty"),
        (binary()[:-6], "breaks off after 2 of 3"),
        (b"999999999999 3\n" + binary()[4:], "breaks off after 3 of"),
        (b"4 3\n" + GLOVE.encode(), "breaks off after 3 of 4"),
        (b"a 1.0 2.0\nb 1.0\n", "Line 2 .* is not a word and 2 numbers"),
        (b"a 1.0 2.0\nb 1.0 2.0 3.0\n", "Line 2"),
        (b"a 1 2\nb 1 2 3\n", "Line 2"),
        (b"a 1,5 2,5\n", "Line 1"),
        (b"a 1 nan\n", "holds NaN"),
        (gzip.compress(binary())[:-12], "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, message, tmp_path):
    (path := tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_pickled_objects_inside_an_npz_are_not_opened(tmp_path):
    np.savez(tmp_path / "v.npz", words=np.array(["a"], dtype=object), vectors=np.ones((1, 2)))
    with pytest.raises(InputError, match="pickled objects"):
        read_vectors(tmp_path / "v.npz")


def test_a_missing_word_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "fiancée"'):
        read_vectors(WORDS).rows(["fiancee"])


def test_the_direction_is_what_the_pairs_share_and_not_how_they_vary():
    # Centring the differences would leave only the second axis.
    words = {"she": [1, 0.1, 3], "he": [-1, -0.1, 3], "her": [1, -0.1, 3], "his": [-1, 0.1, 3]}
    assert pair_direction(words) == pytest.approx([1, 0, 0], abs=1e-6)
    assert pair_direction(words, [("he", "she"), ("his", "her")])[0] == pytest.approx(-1)
    assert known_pairs(read_vectors(words), [("she", "he"), ("x", "he")]) == [("she", "he")]
    with pytest.raises(InputError, match="No pair has a vector"):
        pair_direction(Vectors(["a"], [[1.0]]))
