"""Files as people save them, fitted from their paths, against an independent solver's results."""

import json
from pathlib import Path

import numpy as np
import pytest

import maxent_jax as mx
from maxent_jax.errors import InputError
from maxent_jax.files import read_grammar_tool_bias

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [name for name, result in EXPECTED["files"].items() if "weights" in result])
def test_good_file(name):
    expected, model = EXPECTED["files"][name], mx.optimize_weights(INPUTS / name, mu=0, sigma=10)
    assert model.n == pytest.approx(expected["n"])
    assert model.loglik == pytest.approx(expected["loglik"], abs=EXPECTED["tolerance"])
    assert model.weights.to_dict() == pytest.approx(expected["weights"], abs=EXPECTED["tolerance"])


@pytest.mark.parametrize("name", [name for name, result in EXPECTED["files"].items() if "error_names" in result])
def test_bad_file(name):
    with pytest.raises(InputError) as error:
        mx.optimize_weights(INPUTS / name, mu=0, sigma=10)
    message = str(error.value).removeprefix(str(INPUTS / name))
    assert all(word in message for word in EXPECTED["files"][name]["error_names"])


def test_published_files(corpus):
    for name, expected in json.loads((corpus / "expected.json").read_text(encoding="utf-8"))["files"].items():
        model = mx.optimize_weights(corpus / name, mu=0, sigma=10)
        assert (len(model.weights), model.n) == pytest.approx((expected["constraints"], expected["n"])), name
        objective = -model.loglik + (model.weights**2).sum() / 200
        assert objective == pytest.approx(expected["objective"], abs=1e-6 + 1e-10 * objective), name


def test_the_grammar_tools_own_fit(corpus, saved):
    solution = (corpus / "russian_preps_grammar_tool_solution.txt").read_text(encoding="utf-8")
    weight_lines, candidate_lines = solution.split("after optimization:\n")[1].split("Predicted:\n")
    their_weights = {line.split()[0]: float(line.split()[-1]) for line in weight_lines.splitlines()[:-1]}
    observed, predicted = np.array([line.split("\t")[2:4] for line in candidate_lines.strip().splitlines()], float).T

    bias = read_grammar_tool_bias(saved("".join(f"{name}\t0\t100000\n" for name in their_weights)))
    model = mx.optimize_weights(corpus / "russian_preps.txt", bias_input=bias)
    predictions = mx.predict_probabilities(corpus / "russian_preps.txt", model).predictions
    np.testing.assert_allclose(predictions["Predicted"], predicted, rtol=0, atol=1e-3)
    their_objective = -observed @ np.log(predicted) + sum(weight**2 for weight in their_weights.values()) / 1e5
    assert -model.loglik + (model.weights**2).sum() / 1e5 <= their_objective
