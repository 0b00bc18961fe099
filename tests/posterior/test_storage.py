from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_mixtures as pmm
from pymc_mixtures.posterior import storage
from tests.support import sample, two_groups


def test_everything_survives_saving(tmp_path):
    y = np.append(two_groups(), 1e3)
    fit = sample(pmm.latent_mixture(y, 3, shared=["sigma"], ordered=True))
    fit.save(tmp_path / "fit.nc")
    loaded = pmm.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded.idata, fit.idata)
    assert loaded.diagnostics == fit.diagnostics
    assert loaded.diagnostics.problems
    assert repr(loaded) == repr(fit)
    assert loaded.idata["posterior/z"].dtype == np.int8
    np.testing.assert_array_equal(loaded.predict_proba(), fit.predict_proba())
    np.testing.assert_array_equal(loaded.simulate(5, 0), fit.simulate(5, 0))
    with pytest.warns(pmm.MixtureWarning, match="Pareto k"):
        assert loaded.loo().elpd == fit.loo().elpd
    assert loaded.plot().axes
    loaded.save(tmp_path / "fit.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(300, name="row"),
        pd.RangeIndex(5, 605, 2),
        pd.Index([f"é{i % 7}" for i in range(300)], name="site"),
        pd.date_range("2020", periods=300, tz="Europe/Paris"),
        pd.MultiIndex.from_product([["a", "b"], range(150)], names=["arm", 3]),
        pd.CategoricalIndex(["x", "y"] * 150),
    ],
)
def test_row_and_column_labels_survive_saving(tmp_path, index):
    data = pd.DataFrame({7: two_groups()}, index=index)
    fit = sample(pmm.marginal_mixture(data, 2), 20)
    fit.save(tmp_path / "fit.nc")
    loaded = pmm.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict_proba(), fit.predict_proba(), check_freq=False)
    assert loaded.predict(data).equals(fit.predict())


def test_groups_and_attributes_that_users_add_are_saved(tmp_path):
    fit = sample(pmm.marginal_mixture(two_groups(), 2), 20)
    fit.idata["extra"] = xr.Dataset({"x": ("i", [1, 2])}, attrs={"checked": True, "by": None})
    fit.save(tmp_path / "fit.nc")
    assert pmm.load(tmp_path / "fit.nc").idata["extra/x"].values.tolist() == [1, 2]
    assert fit.idata["extra"].attrs["checked"] is True


def test_an_interrupted_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch, marginal_fit):
    path = tmp_path / "fit.nc"
    marginal_fit.save(path)
    before = path.read_bytes()

    def interrupted(self, target, **_):
        target.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        marginal_fit.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_files_that_are_not_fits_get_a_clear_error(tmp_path, monkeypatch, marginal_fit):
    path = tmp_path / "fit.nc"
    with pytest.raises(FileNotFoundError, match="no file"):
        pmm.load(path)
    marginal_fit.save(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="cut short"):
        pmm.load(path)
    marginal_fit.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a fit saved by"):
        pmm.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        marginal_fit.save(path)
    with pytest.raises(ValueError, match="format version 99"):
        pmm.load(path)


def test_a_fit_saved_in_format_1_opens_whole():
    fit = pmm.load(Path(__file__).with_name("saved") / "format_1.nc")
    assert fit.summary().loc["coef[1, stretchratio]", "mean"] == pytest.approx(0.9648010689222518)
    assert fit.log_density().sum() == pytest.approx(70.20789300115051)
    assert fit.predict_proba().index[:2].tolist() == [0, 3]
    assert fit.idata["posterior/z"].shape == (2, 25, 50)
