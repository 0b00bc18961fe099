"""How a posterior is to be sampled."""

from dataclasses import dataclass, field
from typing import Any

from pymc_mixtures.sampling import nuts
from pymc_mixtures.structure import whole_number

ENGINES = ("auto", "compiled", "gibbs", "nuts")


@dataclass(frozen=True)
class Settings:
    """What `sample` takes besides the model, the starts and the seed.

    With ``surplus_allowed``, a mixture whose components are not identified is judged on
    quantities that no labelling affects, and not sampled at length in vain.
    """

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    engine: str = "auto"
    relabel: bool = True
    compress: bool = True
    surplus_allowed: bool = False
    nuts_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, least in {"draws": 1, "chains": 1, "tune": 0, "cores": 1}.items():
            if (value := getattr(self, name)) is not None or name in ("draws", "chains"):
                object.__setattr__(self, name, whole_number(value, name, least))
        if self.engine not in ENGINES:
            raise ValueError(f"Unknown engine {self.engine!r}. Choose from: {', '.join(ENGINES)}.")
        nuts.check_options(self.nuts_options)
