import gzip
import struct

import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    InputError,
    gram_matrix,
    gram_spectrum,
    load_data,
    ntk,
    sample_sphere,
)

ROWS = np.array([[0.5, -1.25, 2.0], [3.0, 0.0, 4.5]])
UNIT = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)


def load(tmp_path, text, **options):
    (tmp_path / "points.csv").write_bytes(text.encode())
    return load_data(tmp_path / "points.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1.25,2\n3,0,4.5\n",
        "\ufeffa,b,c\r\n0.5,-1.25,2\r\n3,0,4.5",
        "a;b;c\n0,5;-1,25;2\n3;0;4,5\n",
        "sep=;\n0,5;−1,25;2\n;;\n\n3;0;4,5\n;;\n",
        "My points, 2024\n\nx1,x2,x3\n0.5, -1.25, 2,\n3, 0, 4.5,\n",
        "From lab.csv\n0.5 -1.25 2 \n3 0 4.5\n",
        "Title,,\n0.5,-1.25,2\n3,0,4.5\n",
        '"0,5","-1,25","2"\n"3","0","4,5"\n',
        "# comment\n 5e-1  -1.25  2\n3 0 4.5\n",
        "0.5\t-1.25\t2\n3\t0\t4.5\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    np.testing.assert_allclose(load(tmp_path, text).points, UNIT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0,0\n0,0,0\n", "row 2 is all zeros"),
        ("1,2,3\n4,NaN,6\n", "Line 2 has 'NaN'"),
        ("1,2,3\n\n4,,6\n", "Line 3 has ''"),
        ("1,2,3\n4,5\n", "Line 2 has 2 value"),
        ("l,2,3\n4,5,6\n", "Line 1 has 'l'"),
        ("1,234;5\n2;6\n", "decimals or thousands"),
        ("1\u00a0250 3\n2\u00a0500 4\n5 6\n7\u00a0000 1\n", "where a finite number belongs"),
        ("1,5;5\n2.5;6\n", "decimals or thousands"),
        ("index,a,b\n0,1.5,2\n1,3,4\n", "row numbers"),
        ("0,1\n0.5,1.5\n", "header or a point"),
        (",2,3\n4,5,6\n7,1,1\n", "Line 1 has ''"),
        ("Leaf data\n7 1 3\n9 2 2\n", "2 names"),
        ('1,2,"a\n3,4,b\n', "Line 1 opens a quote"),
        ('1,2,"a\n3,4,"b\n5,6,c\n', "Line 1 cannot be read"),
        ('"a\nb",c\n1,2\n3,x\n', "Line 4 has 'x'"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "2 names"),
        ("1,2,3\n0.5,1.5,2\n", "header or a point"),
        ("a,b\n####,0.5\n0.1,0.3\n", "Line 2 has '####'"),
        ("a b\n#N/A 0.5\n0.1 0.3\n", "Line 2 has '#N/A'"),
        ("a,b\n", "no rows"),
        ("1\n2\n", "at least 2 coordinates"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize("labels", ["kind", "KIND", 1, -4])
def test_labels_and_classes(tmp_path, labels):
    text = "kind,a,b,c\ncat,0.5,-1.25,2\nowl,1,1,1\ndog,3,0,4.5\n"
    data = load(tmp_path, text, labels=labels, classes=["dog", "cat"])
    np.testing.assert_allclose(data.points, UNIT)
    assert data.labels.tolist() == [1, -1]
    with pytest.raises(InputError, match="No row has the class bat"):
        load(tmp_path, text, labels=labels, classes=["dog", "bat"])


def test_numpy_and_idx_files(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([ROWS, [7, 8]]))
    np.savez(tmp_path / "a.npz", X=ROWS, y=[7, 8])
    for data in (
        load_data(tmp_path / "a.npy", labels=-1),
        load_data(tmp_path / "a.npz", labels="y"),
    ):
        np.testing.assert_allclose(data.points, UNIT)
        assert data.labels.tolist() == [7, 8]
    images, labels = tmp_path / "images-idx3-ubyte.gz", tmp_path / "labels-idx1-ubyte"
    images.write_bytes(
        gzip.compress(struct.pack(">4I", 0x803, 3, 1, 2) + bytes([3, 4, 9, 9, 0, 200]))
    )
    labels.write_bytes(struct.pack(">2I", 0x801, 3) + bytes([1, 5, 0]))
    data = load_data(images, labels=labels, classes=[0, 1])
    np.testing.assert_allclose(data.points, [[0.6, 0.8], [0, 1]])
    assert data.labels.tolist() == [1, -1]
    images.write_bytes(images.read_bytes()[:-9])
    with pytest.raises(InputError, match="Cannot read"):
        load_data(images)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[{}, {}]]))
    with pytest.raises(InputError, match="Cannot read"):
        load_data(tmp_path / "a.npz")


def test_antipodes_give_exact_zeros(rng):
    points = sample_sphere(50, dim=5, rng=rng)
    values = gram_spectrum(ntk(Architecture(1)), np.vstack([points, -points])).eigenvalues
    assert np.all(values[:55] > 0)
    assert values[55:].tolist() == [0] * 45


def test_leading_eigenvalues_and_alignment_match_a_dense_solve(rng):
    points, kernel = sample_sphere(1100, dim=6, rng=rng), ntk(Architecture())
    cosines = points @ points.T
    np.fill_diagonal(cosines, 1)
    np.testing.assert_allclose(gram_matrix(kernel, points), kernel(cosines), rtol=1e-12)
    values, vectors = np.linalg.eigh(kernel(cosines) / 1100)
    found = gram_spectrum(kernel, Dataset(points, points[:, 0]), count=8)
    np.testing.assert_allclose(found.eigenvalues, values[:-9:-1], rtol=0, atol=6 * found.error)
    np.testing.assert_allclose(
        found.label_energies, (points[:, 0] @ vectors[:, :-9:-1]) ** 2 / 1100, atol=1e-12
    )


def test_gram_spectrum_is_invariant_under_rotation_and_scale(rng):
    points, rotation = rng.standard_normal((60, 7)), np.linalg.qr(rng.standard_normal((7, 7)))[0]
    first, second = (
        gram_spectrum(ntk(Architecture()), x) for x in (points, 1e200 * points @ rotation)
    )
    np.testing.assert_allclose(first.eigenvalues, second.eigenvalues, rtol=0, atol=6 * first.error)
