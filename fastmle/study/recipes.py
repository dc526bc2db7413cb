"""Built-in families and their distributions as JSON values and arrays, and back."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmle.catalogue import SCALAR
from fastmle.models.distribution import Distribution
from fastmle.models.family import Family
from fastmle.study.container import require

# The only functions that a file can have called.
_MAKERS = frozenset(
    [
        "arma",
        "categorical",
        "gaussian_design",
        "gbm",
        "linear_regression",
        "logistic_regression",
        "multivariate_normal",
        "poisson_regression",
    ]
)


class Recipes:
    """Gathers families. Each family and each model is written once, since a design may be large."""

    def __init__(self) -> None:
        self.models: list[dict[str, Any]] = []
        self.families: list[dict[str, Any]] = []
        self._model_places: dict[str, int] = {}
        self._family_places: dict[Family, int | None] = {}

    def family(self, family: Family) -> int | None:
        """Its place in `families`, or None if it holds a user's code."""
        if family not in self._family_places:
            self._family_places[family] = self._add(family)
        return self._family_places[family]

    def _add(self, family: Family) -> int | None:
        recipe, prior = family.model.recipe(), family.prior
        laws = {name: self.law(each) for name, each in prior.items()} if isinstance(prior, Mapping) else {}
        if "declared" in recipe or None in laws.values():
            return None
        place = self._model_places.setdefault(family.model.fingerprint, len(self.models))
        if place == len(self.models):
            self.models.append(recipe)
        self.families.append({"model": place, "fixed": family.fixed, "prior": laws or prior})
        return len(self.families) - 1

    def law(self, given: Any) -> dict[str, Any] | None:
        if not isinstance(given, Distribution) or (place := self.family(given.family)) is None:
            return None
        found = {"family": place, "parameters": {name: given.parameters[name] for name in given.family.parameters}}
        # A fitted law's coordinates can differ by rounding from those that its parameters give.
        exact = np.array_equal(given.point, given.family.model.to_coordinates(given.parameters))
        return found if exact else found | {"coordinates": given.point}


def make_family(document: Mapping[str, Any], place: int, is_prior: bool = False) -> Family:
    """By the public calls, so that every value is checked as a user's would be."""
    entry = document["families"][place]
    family, prior = _make(document["models"][entry["model"]]), entry["prior"]
    require(isinstance(family, Family) and not (is_prior and prior), "a family")
    family = family.fix(**entry["fixed"]) if entry["fixed"] else family
    if isinstance(prior, Mapping):
        family.require_free(prior)
        return family.with_prior(**{name: make_law(document, each, True) for name, each in prior.items()})
    return family if prior is None else family.with_prior(prior)


def make_law(document: Mapping[str, Any], entry: Mapping[str, Any], is_prior: bool = False) -> Distribution:
    family = make_family(document, entry["family"], is_prior)
    family.require_free(entry["parameters"])
    law = family(**{name: family.checked(name, value) for name, value in entry["parameters"].items()})
    assert isinstance(law, Distribution)
    point = entry.get("coordinates", law.point)
    require(point.shape == law.point.shape and np.allclose(point, law.point, 1e-6, 1e-12), "a law's coordinates")
    return Distribution(law.family, law.parameters, point.copy())


def _make(recipe: Any) -> Any:
    if not isinstance(recipe, Mapping):
        return recipe
    if (name := recipe["name"]) not in _MAKERS:
        require(name in SCALAR, f"the family {name!r}")
        return SCALAR[name]
    return getattr(importlib.import_module("fastmle"), name)(*map(_make, recipe["arguments"]))
