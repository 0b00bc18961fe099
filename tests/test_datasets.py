from pathlib import Path

import pytest

import pymc_mixtures as pmm

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv")), ids=lambda path: path.stem)
def test_every_data_set_loads_and_is_credited(path):
    assert len(pmm.load_dataset(path.stem)) == len(path.read_text().splitlines()) - 1
    assert f"`{path.stem}`" in (DATA / "README.md").read_text(encoding="utf-8")


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match=r"Unknown data set '../galaxies'.*faithful"):
        pmm.load_dataset("../galaxies")
