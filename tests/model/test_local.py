import numpy as np
import pytest
from ikpls.numpy import PLS

from flotdose.model import local
from flotdose.model.swarm import Swarm

pytestmark = pytest.mark.filterwarnings("error")


def searched(x, y):
    rows, width = local.Rows(x, y, np.arange(len(y))), x.shape[1]
    return local.search(rows, np.zeros(width, int), np.ones(width), Swarm())


@pytest.fixture(scope="module")
def model():
    x = np.random.default_rng(0).normal(size=(400, 6))
    y = x[:, 0] * x[:, 1]
    return local.LocalPls(locality=searched(x, y), x=x, y=y)


@pytest.mark.parametrize("components", [1, 3])
def test_each_prediction_is_that_of_weighted_pls(model, components):
    plain = {"zero_rows": 0.0, "shrinkage": 1.0, "components": components}
    locality = model.locality.model_copy(update=plain)
    rows, asked = ((x - locality.mean) / locality.scale for x in (model.x, np.full((1, 6), 0.5)))
    distances = np.linalg.norm((rows - asked) * locality.weights, axis=1)
    weights = np.minimum(np.exp((locality.near - distances) / locality.width), 1)
    reference = PLS(scale_X=False, scale_Y=False)
    reference.fit(rows, model.y, components, weights)
    ours = local.LocalPls(locality=locality, x=model.x, y=model.y).predict(np.full((1, 6), 0.5))
    assert ours[0] == pytest.approx(reference.predict(asked, components).item(), abs=1e-4)


def test_a_row_unlike_any_other_or_with_none_known_gets_no_correction(model):
    assert model.predict(np.array([[1.0, 1, 0, 0, 0, 0]]))[0] > 0.5
    assert abs(model.predict(np.full((1, 6), 1e6))[0]) < 0.01
    assert model.predict(model.x[:1], np.array([0]))[0] == 0


def test_noise_or_constant_columns_give_no_locality():
    random = np.random.default_rng(0)
    assert searched(random.normal(size=(1000, 6)), random.normal(size=1000)) is None
    assert searched(np.ones((50, 3)), np.zeros(50)) is None
