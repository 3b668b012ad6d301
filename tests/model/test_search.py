import numpy as np
import pytest
from ikpls.numpy import PLS
from numpy.testing import assert_allclose

from flotdose.model.folds import HELD_OUT, Folds
from flotdose.model.search import Search
from flotdose.model.swarm import Swarm
from tests.model.processes import linear


@pytest.mark.parametrize(("rows", "gap"), [(16, 1), (90, 3), (1001, 30), (20_160, 1)])
def test_folds_run_forward_with_a_gap(rows, gap):
    folds = Folds(rows, gap, np.array([np.inf]))
    for train, test in zip(folds.train[0, :-1], folds.test[:-1], strict=True):
        blocks_between = np.flatnonzero(test)[0] - np.flatnonzero(train)[-1] - 1
        assert blocks_between * folds.block_rows >= gap
    assert folds.test[HELD_OUT][0, -1] > 0
    assert np.count_nonzero(folds.test, axis=0).max() == 1


def test_errors_from_the_matrices_are_those_on_the_rows():
    x, y = linear(rows=250, noise=1)
    search = Search(x, y)
    space, folds = search.space, search.folds
    rows = np.hstack([x, y])
    rows /= rows.std(axis=0, ddof=1)
    positions = np.random.default_rng(0).uniform(space.low, space.high, (20, len(space.low)))

    def on_rows(position, fold):
        recipe, memory = space.recipe(position), space.indices(position)[1]
        train, test = (
            np.repeat(blocks, folds.block_rows)[-len(rows) :]
            for blocks in (folds.train[memory, fold], folds.test[fold])
        )
        x, y = np.hsplit(rows * recipe.weights, [5])
        pls = PLS(scale_X=False, scale_Y=False).fit(x, y, recipe.components, train)
        predicted = (x - pls.X_mean) @ pls.B[-1] * recipe.shrinkage + pls.Y_mean
        return np.mean(((predicted - y)[test > 0] / recipe.weights[5:]) ** 2)

    expected = [np.mean([on_rows(each, fold) for fold in range(5)]) ** 0.5 for each in positions]
    assert_allclose(search.errors(positions), expected, rtol=1e-8)


def test_the_swarm_never_scores_the_held_out_rows():
    x, y = linear(rows=240)
    shuffled = y.copy()
    shuffled[-20:] = y[-20:][::-1]  # which leaves the scale as it was
    one, other = (Search(x, each).run(Swarm()) for each in (y, shuffled))
    assert_allclose(one.fitness, other.fitness, rtol=1e-6)
    assert other.challenger_error > 5 * one.challenger_error


def test_a_challenger_that_loses_on_later_rows_is_refused():
    random = np.random.default_rng(0)
    signals = random.normal(size=(2, 600, 1))
    y = np.where(np.arange(600)[:, None] < 550, signals[0], signals[1])
    search = Search(lambda which: signals[int(which)], y, {"which": [0, 1]})
    favourite = Search(lambda which: signals[int(which)][:500], y[:500], {"which": [0, 1]})
    recipe = favourite.run(Swarm()).model.recipe
    assert recipe.design == {"which": 0}

    incumbent = recipe.model_copy(update={"design": {"which": 1}})
    found = search.run(Swarm(), incumbent)

    assert not found.accepted
    assert found.challenger_error > found.incumbent_error
    assert found.model.recipe.design == {"which": 1}


def test_finds_a_dead_time_and_builds_each_design_once():
    x, y = linear(rows=1000)
    built = []

    def delayed(dead_rows):
        built.append(dead_rows)
        return np.roll(x, int(dead_rows), axis=0)

    found = Search(delayed, np.roll(y, 2, axis=0), {"dead_rows": range(10)}).run(Swarm())
    assert found.model.recipe.design == {"dead_rows": 2}
    assert len(built) == len(set(built))


def test_starts_from_the_incumbent_unless_it_is_for_other_columns():
    x, y = linear(noise=2)
    search = Search(x, y)
    position = Swarm().minimise(
        search.errors, search.space.low, search.space.high, search.plain(())
    )
    incumbent = search.space.recipe(position.best)
    assert search.run(Swarm(iterations=1), incumbent).fitness == pytest.approx(
        [position.fitness[-1]]
    )
    assert len(Search(x[:, :3], y).run(Swarm(), incumbent).model.x_mean) == 3


def test_the_swarm_finds_a_minimum_within_its_box_and_stops_when_told():
    def bowl(positions):
        return np.square(positions - [1, -9]).sum(axis=1)

    box = np.full(2, -5.0), np.full(2, 5.0), np.empty((0, 2))
    assert_allclose(Swarm().minimise(bowl, *box).best, [1, -5], atol=0.01)
    assert len(Swarm(min_error=17).minimise(bowl, *box).fitness) < 20
