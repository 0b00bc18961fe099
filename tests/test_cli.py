import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pymc_mixtures as pmm
from pymc_mixtures_command import main
from tests.families.table import CASES
from tests.support import draws, galaxies, quick_for, sample

DATA = Path(__file__).parents[1] / "data"
GALAXIES, FAITHFUL = str(DATA / "galaxies.csv"), str(DATA / "faithful.csv")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_command_prints_and_writes_what_the_library_gives():
    command = [Path(sys.executable).with_name("pymc-mixtures"), "fit", GALAXIES, "-k", "3"]
    result = subprocess.run([*command, "--seed", "0"], capture_output=True, text=True, check=True)
    assert "\nConverged" in result.stdout
    assert not result.stderr
    folder = Path("results/galaxies-k3")
    saved, expected = pmm.load(folder / "fit.nc"), sample(pmm.marginal_mixture(galaxies(), 3))
    np.testing.assert_array_equal(draws(saved, "mu"), draws(expected, "mu"))
    table = pd.read_csv(folder / "memberships.csv")
    assert table["line"].tolist() == list(range(2, 84))
    np.testing.assert_allclose(table.filter(like="p_"), expected.predict_proba(), atol=1e-9)
    np.testing.assert_array_equal(table["component"], expected.predict())
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_nothing_is_overwritten_unasked(capsys):
    command = ["fit", GALAXIES, "-k", "2"]
    assert main(command) == main(command) == 0
    assert sorted(path.name for path in Path("results").iterdir()) == [
        "galaxies-k2",
        "galaxies-k2-2",
    ]
    again = [*command, "--out", "results/galaxies-k2"]
    assert main(again) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*again, "--overwrite"]) == 0


def test_options_reach_the_model():
    options = ["--column", "waiting", "--form", "latent", "--ordered", "w", "--out", "a/b"]
    assert main(["fit", FAITHFUL, "-k", "2", *options]) == 0
    fit = pmm.load("a/b/fit.nc")
    assert "z" in fit.idata["posterior"]
    assert fit.predict([80, 50]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([FAITHFUL, "-k", "2", "--column", "wait"], "no column 'wait'"),
        ([GALAXIES, "-k", "90"], "K=90"),
        ([GALAXIES, "-k", "2", "--ordered", "size"], "ordered names 'size'"),
        ([GALAXIES, "-k", "2", "--out", GALAXIES], "is a file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(capsys, arguments, message):
    assert main(["fit", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "arguments", [["absent.csv", "-k", "2"], [GALAXIES, "-k", "0"], ["--help"]]
)
def test_help_and_argument_errors_do_not_wait_for_pymc(arguments):
    code = (
        "import sys, pymc_mixtures_command as c\ntry: c.main()\nfinally: print(sorted(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, "fit", *arguments], capture_output=True)
    assert result.returncode == (0 if arguments == ["--help"] else 2)
    assert b"'numpy'" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "described"),
    [
        (["faithful.csv"], "2 mvnormal components"),
        (["faithful.csv", "--covariance", "diagonal", "--shared", "cov"], "shared sigma"),
        (["galaxies.csv", "--family", "student_t,uniform"], "1 student_t + 1 uniform"),
        (["biochemists.csv", "--column", "art", "--family", "zero,poisson"], "1 zero + 1 poisson"),
        (
            ["betablocker.csv", "--column", "Deaths", "--family", "binomial", "--trials", "Total"],
            "2 binomial components for 44 rows of Deaths",
        ),
        (
            ["penguins.csv", "--family", "island=categorical", "--family", "body_mass_g=gamma"],
            "2 missing cells",
        ),
    ],
)
def test_families_are_chosen_on_the_command_line(capsys, arguments, described):
    assert main(["fit", str(DATA / arguments[0]), "-k", "2", *arguments[1:], "--out", "out"]) == 0
    assert described in capsys.readouterr().out
    assert pmm.load("out/fit.nc").predict_proba().shape == (
        len(pd.read_csv(DATA / arguments[0])),
        2,
    )


@quick_for([n for n, c in CASES.items() if c.family == n], ["gamma", "von_mises", "mvnormal"])
def test_every_named_family_runs_from_a_file(name):
    pd.DataFrame(CASES[name].simulate(200)[0]).add_prefix("x").to_csv("data.csv", index=False)
    assert main(["fit", "data.csv", "-k", "2", "--family", name, "--ordered", "--out", "out"]) == 0
    assert pmm.load("out/fit.nc").mixture.layout.parts[0].family.name == name


@pytest.mark.parametrize(("k", "verdict"), [("1-3", "Recommended: K=2"), ("auto", "2 filled")])
def test_k_is_chosen_from_a_range_or_inferred(capsys, k, verdict):
    np.savetxt("y.csv", CASES["poisson"].simulate(40)[0], header="y", comments="")
    assert main(["fit", "y.csv", "-k", k, "--family", "poisson", "--seed", "0"]) == 0
    assert verdict in capsys.readouterr().out
    assert pmm.load("results/y-k2/fit.nc").mixture.layout.k == 2
    assert pd.read_csv("results/y-k2/choice_of_k.csv")["k"].tolist()[:3] == [1, 2, 3]
    assert Path("results/y-k2/choice_of_k.png").exists()


@pytest.mark.parametrize("k", ["0", "3-1", "1-", "-2", "1-500", "many"])
def test_a_k_that_means_nothing_is_an_argument_error(k):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", GALAXIES, "-k", k])


def test_the_report_is_one_file_in_which_names_stay_text():
    name = "<script>alert(1)</script>"
    pd.DataFrame({name: galaxies()}).to_csv("a&b.csv", index=False)
    assert main(["fit", "a&b.csv", "-k", "2", "--out", "out"]) == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "<title>a&amp;b.csv</title>" in page
    assert {link[:22] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {
        "data:image/png;base64,"
    }


def test_predict_classifies_the_rows_of_a_file_by_column_name(capsys):
    fit = sample(pmm.marginal_mixture(pmm.load_dataset("faithful"), 2), 100)
    fit.save("fit.nc")
    Path("new.csv").write_text("waiting;note;eruptions\n50;1,5;2\n\n85;b;\n")
    assert main(["predict", "fit.nc", "new.csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="line")
    expected = fit.predict_proba(pd.DataFrame({"eruptions": [2, np.nan], "waiting": [50, 85]}))
    assert table["component"].to_dict() == {2: 0, 4: 1}
    np.testing.assert_allclose(table[["p_0", "p_1"]], expected, atol=1e-9)

    to_file = ["predict", "fit.nc", "new.csv", "--out"]
    assert [main([*to_file, "out.csv"]) for _ in range(2)] == [0, 1]
    assert main([*to_file, "new.csv", "--overwrite"]) == 1
    assert main(["predict", "fit.nc", GALAXIES]) == 1
    assert "lack the column 'eruptions'" in capsys.readouterr().err


@pytest.mark.slow
def test_compare_prints_and_writes_the_comparison(capsys):
    assert main(["compare", FAITHFUL, "-k", "2", "--column", "waiting", "--seed", "0"]) == 0
    assert "agree within Monte Carlo error" in capsys.readouterr().out
    assert len(pd.read_csv("results/faithful-k2-forms/comparison.csv")) == 4


def test_a_run_that_fails_while_writing_leaves_the_earlier_results_whole(monkeypatch):
    Path("out").mkdir()
    for name in ("report.html", "memberships.csv", "fit.nc"):
        Path("out", name).write_text("earlier")

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(pmm.MixtureFit, "save", full)
    assert main(["fit", GALAXIES, "-k", "1", "--out", "out", "--overwrite"]) == 1
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"] * 3
