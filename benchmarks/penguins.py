"""How well three components recover the penguins' species, beside scikit-learn."""

from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import pymc_mixtures as pmm

penguins = pmm.load_dataset("penguins")
measures, species = penguins.iloc[:, 2:6], penguins["species"]
complete = measures.notna().all(axis="columns")
ours = pmm.sample(pmm.marginal_mixture(measures, 3), random_seed=0, progressbar=False).predict()
print(f"ours, all {len(ours)} rows: {adjusted_rand_score(species, ours):.3f}")
print(
    f"ours, {complete.sum()} complete: {adjusted_rand_score(species[complete], ours[complete]):.3f}"
)
for starts in (1, 20):
    theirs = GaussianMixture(3, n_init=starts, random_state=0).fit_predict(measures[complete])
    print(f"scikit-learn, n_init={starts}: {adjusted_rand_score(species[complete], theirs):.3f}")
