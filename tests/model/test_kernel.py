import numpy as np
import pytest
from ikpls.numpy import PLS
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from flotdose.model import kernel
from tests.model.processes import linear, plain_pls


@pytest.mark.parametrize("outputs", [1, 2, 3])
@pytest.mark.parametrize("components", [1, 2, 5])
def test_agrees_with_scikit_learn(outputs, components):
    x, y = linear(outputs=outputs)
    theirs = PLSRegression(components, tol=1e-20, max_iter=10_000).fit(x, y)
    assert_allclose(plain_pls(x, y, components).predict(x), theirs.predict(x), atol=1e-7)


@pytest.mark.parametrize("outputs", [1, 2, 4])
def test_each_model_of_a_batch_agrees_with_ikpls_on_weighted_columns(outputs):
    rows = np.hstack(linear(inputs=6, outputs=outputs))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    counts = [1, 2, 3, 4, 6]
    weights = np.random.default_rng(0).uniform(0.2, 5, (rows.shape[1], len(counts)))
    products = np.dstack([rows.T @ rows] * len(counts))

    ours = kernel.extract(products, weights, 6, 6).coefficients(counts)

    for b, count in enumerate(counts):
        x, y = np.hsplit(rows * weights[:, b], [6])
        theirs = PLS(scale_X=False, scale_Y=False).fit(x, y, count).B[-1]
        assert_allclose(ours[..., b], theirs * weights[:6, b, None] / weights[6:, b], atol=1e-10)


def test_agrees_with_the_ldpe_reference(shared_data):
    def read(name, **options):
        return np.loadtxt(shared_data / "ldpe" / f"{name}.csv", delimiter=",", **options)

    x, y = np.hsplit(read("LDPE", skiprows=1)[:, 1:], [14])
    model = plain_pls(x, y, 6)
    assert_allclose(model.predict(x), read("Yhat_A6"), rtol=1e-4)

    rotations = model.recipe.extract(np.array(model.covariance)).rotations[..., 0].T
    scores, reference = (x - model.x_mean) / model.x_scale @ rotations, read("T")
    # A component's length and sign are conventions.
    assert_allclose(scores * reference[0] / scores[0], reference, atol=2e-3)

    for components in (3, 6):
        monitor = plain_pls(x, y, components).monitor
        t2 = np.array([monitor.check(row).t2 for row in x]) * monitor.t2_limit
        ddof = (len(x) - 1) / len(x)  # the reference divides by n - 1
        assert_allclose(t2 * ddof, read(f"Hotellings_T2_A{components}"), rtol=1e-3)
