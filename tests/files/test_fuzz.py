"""Damaged files either read or raise InputError."""

import random

import pytest

from maxent_jax.errors import InputError
from maxent_jax.files import read_bias, read_tableaux, write_tableaux

pytestmark = pytest.mark.filterwarnings("ignore::maxent_jax.errors.InputWarning")

ROUNDS = 120
JUNK = [
    *"\t,;\"\n\r !*#-.01e='\0\ufeff",
    '""',
    ",,,",
    "\t\t\t",
    "\n\n",
    "9" * 25,
    "inf",
    "Total",
    "Hidden",
    "Group",
    "Input",
]


def damaged(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        patch = rng.choice([b"", data[other : other + 20], *(junk.encode() for junk in rng.sample(JUNK, 5))])
        data = data[:start] + patch + data[start + rng.choice([0, 0, 1, 1, 5, 40]) :]
    return data


def assert_some_read_and_some_refused(data, saved, read):
    refused = 0
    for seed in range(ROUNDS):
        try:
            read(saved(damaged(data, random.Random(seed)), "damaged"))
        except InputError:
            refused += 1
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("name", ["blank-cells.csv", "otsoft-quote-marks.txt", "r-row-names.csv", "semicolons.csv"])
def test_text(inputs, saved, name):
    assert_some_read_and_some_refused((inputs / name).read_bytes(), saved, read_tableaux)


@pytest.mark.parametrize("name", ["textbook-weights.csv", "nested-hidden.csv", "tab-prob.txt", "praat-collection.txt"])
def test_published_forms(inputs, saved, name):
    assert_some_read_and_some_refused((inputs / "published-forms" / name).read_bytes(), saved, read_tableaux)


@pytest.mark.parametrize("name", ["workbook.xlsx", "published-forms/opendocument.ods"])
def test_workbook(inputs, saved, name):
    assert_some_read_and_some_refused((inputs / name).read_bytes(), saved, read_tableaux)


def test_bias(saved):
    assert_some_read_and_some_refused(b"Constraint,Mu,Sigma\nMax,0,10\nDep,1.5,2\n", saved, read_bias)


def test_praat(inputs, saved, tmp_path):
    grammar, pairs = tmp_path / "a.OTGrammar", tmp_path / "a.PairDistribution"
    write_tableaux(inputs / "repeated-tableaux.csv", grammar)
    texts = [path.read_text(encoding="utf-16").encode() for path in (grammar, pairs)]
    assert_some_read_and_some_refused(texts[0], saved, lambda path: read_tableaux(path, frequencies=pairs))
    assert_some_read_and_some_refused(texts[1], saved, lambda path: read_tableaux(grammar, frequencies=path))
