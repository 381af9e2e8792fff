"""Hand draws to ArviZ, which is an optional extra."""

from typing import Any

import numpy as np

from maxent_jax.fitting.posterior.draws import Draws
from maxent_jax.results.model import Model
from maxent_jax.tableaux.terms import label_text

_TYPES = {"diverging": bool, "n_steps": int}


def to_arviz(mode: Model, draws: Draws) -> Any:
    """A DataTree from ArviZ 1, or an InferenceData from earlier releases."""
    try:
        import arviz
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_arviz needs ArviZ. Install it with: pip install arviz") from error

    variables = {"weights": (draws.weights, ["constraint"])}
    coords = {"constraint": list(mode.fitted_weights.index)}
    for each, own in zip(mode.random, draws.random, strict=True):
        value, term, other = (f"{each.column}_{axis}" for axis in ("value", "constraint", "other"))
        coords |= {value: list(map(label_text, each.values)), term: each.constraints, other: each.constraints}
        variables |= {f"sd_{each.column}": (own.sigmas, [term]), f"offsets_{each.column}": (own.offsets, [value, term])}
        if each.is_correlated:
            variables[f"cor_{each.column}"] = own.correlations, [term, other]
    shape = draws.plan.chains, draws.plan.draws
    groups = {
        "posterior": {name: np.array(x).reshape(*shape, *x.shape[1:]) for name, (x, _) in variables.items()},
        "sample_stats": {name: x.astype(_TYPES.get(name, float)) for name, x in draws.statistics.items()},
    }
    labels: Any = {"coords": coords, "dims": {name: dims for name, (_, dims) in variables.items()}}
    convert: Any = arviz.from_dict
    return convert(**groups, **labels) if arviz.__version__.startswith("0.") else convert(groups, **labels)
