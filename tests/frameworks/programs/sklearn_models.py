"""sklearn_models.py kmeans|pca|forest: fits that model on the GPU, and holds it to scikit-learn's own."""

import sys

import dpnp
import numpy
import sklearn.cluster
import sklearn.datasets
import sklearn.decomposition
import sklearn.ensemble
import sklearnex.cluster
import sklearnex.decomposition
import sklearnex.ensemble
from numpy.testing import assert_allclose, assert_array_equal

points, labels = sklearn.datasets.make_blobs(400, n_features=6, centers=4, cluster_std=2, random_state=1)


def on_gpu(array):
    return dpnp.asarray(array, device="gpu")


def on_host(array):
    return array.asnumpy() if isinstance(array, dpnp.ndarray) else array


def kmeans():
    options = {"n_clusters": 4, "init": points[:4], "n_init": 1, "tol": 0}
    found = sklearnex.cluster.KMeans(**options).fit(on_gpu(points))
    expected = sklearn.cluster.KMeans(**options).fit(points)
    assert_array_equal(on_host(found.labels_), expected.labels_)
    assert_allclose(on_host(found.cluster_centers_), expected.cluster_centers_, atol=1e-9)


def pca():
    found = sklearnex.decomposition.PCA(3).fit(on_gpu(points))
    expected = sklearn.decomposition.PCA(3).fit(points)
    assert_allclose(on_host(found.explained_variance_), expected.explained_variance_)
    # A component's sign is a matter of convention.
    assert_allclose(numpy.abs(on_host(found.components_) @ expected.components_.T), numpy.eye(3), atol=1e-7)


def forest():
    options = {"n_estimators": 10, "max_depth": 5, "random_state": 1}
    found = sklearnex.ensemble.RandomForestClassifier(**options).fit(
        on_gpu(points[:300]), on_gpu(labels[:300])
    )
    expected = sklearn.ensemble.RandomForestClassifier(**options).fit(points[:300], labels[:300])
    # The two draw different trees, so they may differ on a point between two clusters.
    agreement = numpy.mean(on_host(found.predict(on_gpu(points[300:]))) == expected.predict(points[300:]))
    assert agreement >= 0.95, agreement


with sklearnex.config_context(allow_fallback_to_host=False):
    {"kmeans": kmeans, "pca": pca, "forest": forest}[sys.argv[1]]()
print("compared")
