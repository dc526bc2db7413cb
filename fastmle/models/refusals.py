"""What the structured models do not offer."""

from fastmle.models.model import Model, Variant


def require_uncensored(model: Model, variant: Variant) -> None:
    if variant.censored:
        raise ValueError(f"{model.name} cannot take censored data")


def no_jeffreys(model: Model) -> ValueError:
    """The shared prior is a density of the coordinates, whose mode is not that of other parameters."""
    return ValueError(f"the Jeffreys prior is not offered for {model.name}; give a distribution for each parameter")
