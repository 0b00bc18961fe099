"""The examples in the docs and docstrings run, and print what they claim."""

import doctest
import re
from pathlib import Path

import pytest

import pymc_mixtures as pmm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {
    name: getattr(module, name)
    for module, names in (
        (pmm, [*pmm.__all__, "BayesianMixture"]),
        (pmm.families, pmm.families.__all__),
    )
    for name in names
    if callable(getattr(module, name))
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_a_pages_examples_run_in_order(page):
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)
    assert "pmm" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstrings_example_prints_what_it_shows(name):
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"pmm": pmm}, name, "", 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in PUBLIC if not re.search(rf"`(families\.)?{name}\b", page)] == []
