"""Installs into clean environments. ``-m install`` runs them; CI runs the first."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
MAIN_JOB = """
import pymc_mixtures as pmm
assert "site-packages" in pmm.__file__
y = pmm.load_dataset("galaxies")["velocity"]
fit = pmm.sample(pmm.marginal_mixture(y, 3), random_seed=1, progressbar=False)
print(fit.diagnostics.converged, fit.predict([10, 21, 33]))
"""


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


def without_privileges(command):
    """Root writes to read-only folders unless it gives that power up."""
    if os.geteuid():
        return command
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]


def installed(folder, source, installer, version):
    python = folder / "env" / "bin" / "python"
    run(
        "uv",
        "venv",
        "--no-project",
        "--python",
        version,
        *["--seed"] * (installer == "pip"),
        folder / "env",
        cwd=folder,
    )
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("uv", "build", "--out-dir", folder / "dist", ROOT)  # by way of the source archive
        (target,) = (folder / "dist").glob("*.whl")
    command = (
        [python, "-m", "pip", "install", "--no-compile"]
        if installer == "pip"
        else ["uv", "pip", "install", "--link-mode=copy", "--python", python]
    )
    run(*command, target, cwd=folder)
    return python


@pytest.mark.parametrize(
    ("source", "installer", "version", "read_only"),
    [
        pytest.param("wheel", "uv", "3.12", False, id="ci"),
        ("git", "uv", "3.13", True),
        ("wheel", "pip", "3.13", False),
        ("git", "pip", "3.12", True),
    ],
)
def test_two_processes_can_make_the_first_fit_at_once(
    tmp_path, source, installer, version, read_only
):
    version = os.environ.get(f"PYTHON_{version.replace('.', '_')}", version)
    python = installed(tmp_path, source, installer, version)
    (home := tmp_path / "home").mkdir()
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": os.environ["PATH"]}}
    commands = [
        [python, "-c", MAIN_JOB],
        [python.with_name("pymc-mixtures"), "fit", ROOT / "data" / "galaxies.csv", "-k", "3"],
    ]
    if read_only:
        run("chmod", "-R", "a-w", tmp_path / "env")
        commands = [*map(without_privileges, commands)]
    try:
        with subprocess.Popen(commands[1], stdout=subprocess.DEVNULL, **options) as other:
            assert run(*commands[0], **options).strip() == "True [0 1 2]"
        assert other.returncode == 0
        assert (home / "results" / "galaxies-k3" / "report.html").exists()
        assert run(*commands[0], **options).strip() == "True [0 1 2]"  # from what both cached
        assert any(home.rglob("chains.run_chain*.nbi")) == read_only
    finally:
        run("chmod", "-R", "u+w", tmp_path / "env")
        shutil.rmtree(tmp_path / "env")
