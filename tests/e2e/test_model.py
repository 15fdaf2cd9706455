"""A short run of each kind of queue against tests/model. scripts/chaos has the long ones."""

import pytest

import model


@pytest.mark.parametrize("seed", range(len(model.KINDS)))
def test_a_random_mix_of_features_ends_as_the_model_does(db, serve, redis, seed):
    model.run(seed, 25, db, serve, redis)
