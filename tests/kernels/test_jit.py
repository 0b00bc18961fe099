import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from pymc_mixtures.families import normal
from pymc_mixtures.kernels.interfaces import log_density_kernel


def test_a_kernel_is_pickled_by_name_and_not_by_address():
    assert normal.log_density.address
    assert pickle.loads(pickle.dumps(normal.log_density)) is normal.log_density


def test_using_one_family_loads_no_other_familys_kernels():
    code = """
import gc, pymc_mixtures as pmm
from pymc_mixtures.kernels.jit import Kernel
pmm.sample(pmm.marginal_mixture([0, 1, 5, 9, 14, 20], 2, "poisson"), 10, progressbar=False)
print(*{x.__module__ for x in gc.get_objects() if type(x) is Kernel and "address" in vars(x)})
"""
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    families = {name.split(".")[-1] for name in modules.split() if ".families." in name}
    assert families == {"weights", "poisson"}


def test_threads_that_need_a_kernel_at_once_get_the_same_code():
    def nothing(block, params, out):
        pass

    kernel = log_density_kernel(nothing, generated=True)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: kernel.address, range(4)))) == 1
