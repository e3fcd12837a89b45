"""A dpnp user's tests, one of which has a bug."""

import dpnp
from arrays import view


def load():
    return dpnp.ones(64, dtype="i4")  # allocation


def total(array):
    return int(dpnp.sum(array))  # sum


def test_right():
    array = load()
    assert total(view(array, 64)) == 64


def test_wrong():
    array = load()
    assert total(view(array, 80)) is not None  # call
