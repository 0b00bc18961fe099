"""How well three components recover the penguins' species, beside scikit-learn."""

import pymc_mixtures as pmm
from benchmarks.measuring import print_row, require


def main(seed):
    require("sklearn")
    from sklearn.metrics import adjusted_rand_score
    from sklearn.mixture import GaussianMixture

    penguins = pmm.load_dataset("penguins")
    measures, species = penguins.iloc[:, 2:6], penguins["species"]
    complete = measures.notna().all(axis="columns")
    fit = pmm.sample(pmm.marginal_mixture(measures, 3), random_seed=seed, progressbar=False)
    theirs = GaussianMixture(3, n_init=20, random_state=seed).fit_predict(measures[complete])
    print_row("ours, all rows", adjusted_rand_score(species, fit.predict()))
    for name, labels in (("ours", fit.predict()[complete]), ("scikit-learn", theirs)):
        print_row(f"{name}, complete rows", adjusted_rand_score(species[complete], labels))
