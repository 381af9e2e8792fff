import json
import os
import pickle
from pathlib import Path

import pytest

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()


@pytest.mark.parametrize("options", [{}, {"mu": 1, "sigma": [1, 2, float("inf"), 4], "fixed": {"Max": 0.5}}])
def test_a_model_comes_back_whole(tmp_path, options):
    model = mx.optimize_weights(FRENCH, "<ˈstad>", **options)
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    for copy in (mx.load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.weights.equals(model.weights)
        assert str(copy.summary()) == str(model.summary())
        copy.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()
    assert "&lt;ˈstad&gt;" in model._repr_html_()


def test_format_version_1_opens_and_matches_new_fits():
    saved = mx.load_model(Path(__file__).parents[1] / "data" / "models" / "version-1.json")
    assert saved.weights.tolist() == pytest.approx([0.9595, 0, 1.4618, 1.0047], abs=1e-3)
    assert (saved.k, saved.rank, saved.n, saved.bias_params["Sigma"][0]) == (4, 3, 400, 100)
    assert saved.std_errors["SSP"] == pytest.approx(0.2309, abs=1e-4)
    smaller = mx.optimize_weights(FRENCH, constraints=["StarComplex", "Max"])
    assert mx.compare_models(smaller, saved)["chi_sq"][0] == pytest.approx(60.335, abs=1e-3)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(mx.InputError, match="No space"):
        mx.optimize_weights(FRENCH).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[]", "not a saved model"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "Upgrade"),
        (lambda text: text.replace('"loglik"', '"lik"'), "damaged"),
    ],
)
def test_damaged_files(tmp_path, damage, message):
    path = tmp_path / "model.json"
    mx.optimize_weights(FRENCH).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(mx.InputError, match=message):
        mx.load_model(path)
