"""Maximum-likelihood fits and coverage studies, at millions of replicates a second."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmle.api import *  # noqa: F403

# Every name is imported on first use, so that neither `--help` nor a scalar study waits for what it does not need.
_OTHERS = {
    "arma": "fastmle.catalogue.arma",
    "categorical": "fastmle.catalogue.categorical",
    "gaussian_design": "fastmle.catalogue.regression",
    "gbm": "fastmle.catalogue.gbm",
    "linear_regression": "fastmle.catalogue.regression",
    "load": "fastmle.study.storage",
    "logistic_regression": "fastmle.catalogue.regression",
    "multivariate_normal": "fastmle.catalogue.multivariate_normal",
    "poisson_regression": "fastmle.catalogue.regression",
}


def __getattr__(name: str) -> Any:
    if name == "highdim":
        return importlib.import_module("fastmle.highdim")
    if name == "__all__":
        return __dir__()
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module 'fastmle' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_OTHERS.get(name, "fastmle.api")), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*importlib.import_module("fastmle.api").__all__, *_OTHERS, "highdim"]
