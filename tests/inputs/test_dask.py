"""On Dask, each row keeps its own target."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table
from distributed import Client

from pacblend import BlendClassifier, BlendRegressor, InputError

MODELS = ["m0", "m1", "m2"]


@pytest.fixture(scope="module")
def frame():
    X, y = table(600, 3)
    return pd.DataFrame(named(X)).assign(y=y, key=np.random.default_rng(0).permutation(600))


def merged(frame):
    left, right = frame[["key", *MODELS]], frame[["key", "y"]][::-1].reset_index(drop=True)
    return dd.from_pandas(left, 3).merge(dd.from_pandas(right, 2), on="key")


STEPS = {
    "shuffle": lambda frame: dd.from_pandas(frame, 3).shuffle("key"),
    "set_index": lambda frame: dd.from_pandas(frame, 3).set_index("key"),
}


def assert_paired(lazy, frame):
    X, y = lazy[MODELS], lazy["y"]
    blend = BlendRegressor().fit(X, y)
    errors = blend.predict(frame[MODELS]) - frame["y"]
    assert blend.estimate_ == pytest.approx(np.mean(errors**2), rel=0.1)
    assert blend.score(X, y) == pytest.approx(1 - np.mean(errors**2) / np.var(frame["y"]))
    return blend


@pytest.mark.parametrize("step", STEPS)
def test_columns_of_a_shuffled_frame_stay_together(frame, step):
    assert_paired(STEPS[step](frame), frame)


def test_a_cluster_shuffles_in_its_own_way_to_the_same_blend(frame):
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **options):
        lazy = merged(frame)
        blend = BlendRegressor().fit(lazy[MODELS], lazy["y"])
        with pytest.raises(InputError, match="persist"):
            BlendRegressor().fit(lazy[MODELS], frame["y"])
    np.testing.assert_allclose(blend.weights_, assert_paired(merged(frame), frame).weights_)


def test_what_was_shuffled_apart_is_refused(frame):
    lazy, blend = merged(frame), BlendRegressor().fit(frame[MODELS], frame["y"])
    X, y = lazy[MODELS], lazy["y"]
    for apart in [(X, y.compute()), (X.compute(), y), (X.to_dask_array(), y.to_dask_array())]:
        for call in (BlendRegressor().fit, blend.score):
            with pytest.raises(InputError, match=r"cannot be paired.*persist\(\)"):
                call(*apart)
    with pytest.raises(InputError, match="would not line up"):
        blend.predict(X)
    assert_paired(lazy.persist(), frame)


def test_a_time_series_keeps_the_order_of_its_index(frame):
    lazy, plain = STEPS["set_index"](frame), frame.set_index("key").sort_index()
    found, right = (
        BlendRegressor().fit(t[MODELS], t["y"], time_ordered=True) for t in (lazy, plain)
    )
    np.testing.assert_allclose(found.weights_, right.weights_)
    with pytest.raises(InputError, match="no order of the rows"):
        BlendRegressor().fit(merged(frame)[MODELS], merged(frame)["y"], time_ordered=True)


def test_an_index_that_dask_has_sorted_is_noticed(frame):
    keyed = frame.set_index("key")
    with pytest.raises(InputError, match="labels of X's in another order"):
        BlendRegressor().fit(dd.from_pandas(keyed[MODELS], 3), keyed["y"])


def test_a_vote_knows_the_labels_that_only_voters_give():
    cube, y = class_table(300)
    votes, y = pd.DataFrame(named(cube.argmax(axis=2))), y % 2
    blend = BlendClassifier(loss="vote").fit(dd.from_pandas(votes, 2), y)
    np.testing.assert_allclose(blend.weights_, BlendClassifier(loss="vote").fit(votes, y).weights_)


@pytest.mark.parametrize("refit", ["fit", "partial_fit"])
def test_a_lazy_prediction_does_not_follow_a_later_refit(frame, refit):
    X = frame[MODELS]
    blend = BlendRegressor("exponentiated-gradient", y_range=(0, 1)).fit(X, frame["y"])
    now, lazy = blend.predict(X), blend.predict(dd.from_pandas(X, 2))
    getattr(blend, refit)(X, X["m2"].clip(0, 1))
    assert not np.allclose(blend.predict(X), now)
    np.testing.assert_allclose(lazy.compute(), now)


def test_a_target_in_memory_follows_the_labels_of_a_frame_that_dask_has_sorted(frame):
    keyed = frame.set_index(3 * frame["key"])
    lazy, plain = dd.from_pandas(keyed[MODELS], 3), keyed.sort_index()
    found, right = (
        BlendRegressor().fit(lazy, keyed["y"]),
        BlendRegressor().fit(plain[MODELS], plain["y"]),
    )
    np.testing.assert_allclose(found.weights_, right.weights_, atol=1e-9)
    with pytest.raises(InputError, match="other labels than X's"):
        BlendRegressor().fit(lazy, keyed["y"].rename(lambda label: label + 3))


def test_steps_that_keep_the_order_are_not_taken_for_shuffles(frame):
    lazy, right = dd.from_pandas(frame[MODELS], 4), BlendRegressor().fit(frame[MODELS], frame["y"])
    gathered = lazy.to_dask_array(lengths=True).rechunk(-1).rechunk(70)
    for X in lazy - 0 * lazy.mean(), gathered:
        found = BlendRegressor().fit(X, frame["y"].to_numpy())
        np.testing.assert_allclose(found.weights_, right.weights_, atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [({"method": "progressive"}, {}), ({"method": "auto", "coverage": 0.99}, {"baseline": 3})],
    ids=["progressive", "auto"],
)
def test_a_table_large_enough_for_the_kernels_and_for_skipping_models(parameters, arguments):
    rng = np.random.default_rng(0)
    y = rng.random(200_000)
    errors = rng.normal(size=(len(y), 5)) @ rng.normal(size=(5, 20)) + rng.normal(size=(len(y), 20))
    X = y[:, None] + 0.05 * errors
    found, right = (
        BlendRegressor(**parameters).fit(*pair, **arguments)
        for pair in [(da.from_array(X, (17_001, -1)), da.from_array(y, 30_000)), (X, y)]
    )
    np.testing.assert_allclose(found.predict(X[:99]), right.predict(X[:99]), atol=1e-7)
    assert found.certificate_.upper == pytest.approx(right.certificate_.upper)
