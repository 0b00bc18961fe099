import pickle

from pymc_mixtures.families import normal


def test_a_kernel_is_pickled_by_name_and_not_by_address():
    assert normal.log_density.address
    assert pickle.loads(pickle.dumps(normal.log_density)) is normal.log_density
