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
        (lambda text: text.replace('"format_version": 2', '"format_version": 99'), "Upgrade"),
        (lambda text: text.replace('"loglik"', '"lik"'), "damaged"),
    ],
)
def test_damaged_files(tmp_path, damage, message):
    path = tmp_path / "model.json"
    mx.optimize_weights(FRENCH).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(mx.InputError, match=message):
        mx.load_model(path)


MODELS = Path(__file__).parents[1] / "data" / "models"


def test_format_version_2_opens_and_nests_by_what_it_spans():
    saved = mx.load_model(MODELS / "version-2.json")
    assert str(saved.summary()) == str(mx.load_model(MODELS / "version-1.json").summary())
    merged = mx.optimize_weights(
        FRENCH.assign(Both=FRENCH["MaxStressed"] + FRENCH["SSP"]), constraints=["StarComplex", "Max", "Both"]
    )
    assert mx.compare_models(merged, saved)["k_delta"][0] == 1
    with pytest.raises(mx.InputError, match="lacks Both"):
        mx.compare_models(merged, mx.load_model(MODELS / "version-1.json"))


def test_version_1_is_saved_again_whole(tmp_path):
    mx.load_model(MODELS / "version-1.json").save(tmp_path / "new.json")
    old, new = (json.loads(path.read_text()) for path in (MODELS / "version-1.json", tmp_path / "new.json"))
    assert {key: new[key] for key in old} == old | {"format_version": 2}


def test_sorted_keys_are_matched_by_name_or_refused(tmp_path):
    model, path = mx.optimize_weights(FRENCH, mu={"Max": 1}, sigma=[1, 5, 2, 3], fixed={"SSP": 1}), tmp_path / "m.json"
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    loaded = mx.load_model(path)
    assert loaded.intervals().equals(model.intervals())
    assert loaded.bias_params.equals(model.bias_params)
    path.write_text(json.dumps(json.loads((MODELS / "version-1.json").read_text()), sort_keys=True))
    with pytest.raises(mx.InputError, match="another order"):
        mx.load_model(path)


def places(record):
    """Each container in a record, with each of its keys or its first index."""
    for key in record if isinstance(record, dict) else range(min(1, len(record))):
        yield record, key
        if isinstance(record[key], dict | list):
            yield from places(record[key])


@pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_any_damaged_part_is_refused_or_harmless(tmp_path, version):
    record, path = json.loads((MODELS / f"version-{version}.json").read_text()), tmp_path / "m.json"
    smaller, refused = mx.optimize_weights(FRENCH, constraints=["Max"]), 0
    for container, key in list(places(record)):
        whole = container[key]
        for container[key] in (None, "text", [], {}, [None], True, -1, "nan"):
            path.write_text(json.dumps(record))
            try:
                model = mx.load_model(path)
                model.summary().to_html(), mx.compare_models(smaller, model), mx.predict_probabilities(FRENCH, model)
            except mx.InputError:
                refused += 1
        container[key] = whole
    assert refused > 250
