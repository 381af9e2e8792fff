"""Example tableaux, built from published figures. Each call returns a fresh DataFrame."""

import pandas as pd

__all__ = ["french_onsets", "schwa", "shona"]

_LABELS = ["Input", "Output", "Frequency"]

_VOWELS = "iueoa"
_CONSONANTS = ("lab", "cor", "dors", "liq")

# An example word with _ where the vowel goes, the consonant context, the nearest vowels, and counts of i, u, e, o, a.
_SHONA = (
    ("tim_", "lab_", "i", (40, 13, 0, 4, 4)),
    ("tʃitof_", "lab_", "eaou", (17, 134, 1, 14, 14)),
    ("buʃ_", "cor_", "u", (52, 25, 0, 0, 0)),
    ("ejit_", "cor_", "ieao", (895, 2, 25, 8, 27)),
    ("hwik_", "dors_", "ie", (92, 0, 6, 2, 8)),
    ("mag_", "dors_", "a", (30, 2, 0, 0, 7)),
    ("kok_", "dors_", "o", (3, 4, 0, 23, 1)),
    ("buuk_", "dors_", "u", (1, 7, 0, 0, 1)),
    ("vir_", "liq_", "i", (22, 2, 0, 5, 6)),
    ("ver_", "liq_", "e", (15, 0, 12, 19, 22)),
    ("minarar_", "liq_", "a", (21, 8, 4, 0, 8)),
    ("hor_", "liq_", "o", (1, 0, 0, 44, 4)),
    ("fur_", "liq_", "u", (1, 29, 1, 21, 4)),
    ("s_peja", "C_T", "", (129, 0, 0, 0, 0)),
    ("f_ridʒi", "lab_", "i", (20, 13, 0, 0, 1)),
    ("p_rofiti", "lab_", "o", (0, 12, 0, 6, 0)),
    ("p_reʃa", "lab_", "eau", (1, 86, 0, 0, 0)),
    ("d_riŋgi", "cor_", "", (43, 11, 1, 1, 1)),
    ("g_rini", "dors_", "iea", (51, 0, 0, 0, 1)),
    ("g_rovu", "dors_", "o", (9, 0, 0, 6, 0)),
    ("g_ruu", "dors_", "u", (0, 3, 0, 0, 0)),
)

_SCHWA_TRIALS = 162
# The site, the consonants before it, the word after it, and the trials on which schwa was chosen.
_SCHWA = (
    ("clitic", "CC", "monosyllable", 152),
    ("clitic", "CC", "disyllable", 148),
    ("clitic", "C", "monosyllable", 105),
    ("clitic", "C", "disyllable", 91),
    ("word", "CC", "monosyllable", 135),
    ("word", "CC", "disyllable", 111),
    ("word", "C", "monosyllable", 20),
    ("word", "C", "disyllable", 15),
)


def french_onsets() -> pd.DataFrame:
    """Onset clusters kept or simplified by an imaginary child learning French: 4 tableaux, 4 constraints.

    The counts are invented. They are Table 14 of Mayer, Tan and Zuraw, "Introducing maxent.ot: an R package for
    Maximum Entropy constraint grammars", who base them loosely on Rose (2002).

    Examples
    --------
    >>> list(french_onsets().columns[3:])
    ['StarComplex', 'Max', 'MaxStressed', 'SSP']
    """
    rows = [
        ("ˈstad", "ˈstad", 40, 1, 0, 0, 1),
        ("ˈstad", "ˈtad", 60, 0, 1, 1, 0),
        ("ˈgʁav", "ˈgʁav", 60, 1, 0, 0, 0),
        ("ˈgʁav", "ˈgav", 40, 0, 1, 1, 0),
        ("spa.gɛ.ˈti", "spa.gɛ.ˈti", 10, 1, 0, 0, 1),
        ("spa.gɛ.ˈti", "pa.gɛ.ˈti", 90, 0, 1, 0, 0),
        ("gʁy.ˈjo", "gʁy.ˈjo", 30, 1, 0, 0, 0),
        ("gʁy.ˈjo", "gy.ˈjo", 70, 0, 1, 0, 0),
    ]
    return pd.DataFrame(rows, columns=[*_LABELS, "StarComplex", "Max", "MaxStressed", "SSP"])


def shona() -> pd.DataFrame:
    """Which vowel Shona inserts in loanwords: 21 tableaux of 5 candidates, 55 constraints.

    The counts are Uffmann's (2007), as given in Tables 23 and 24 of Mayer, Tan and Zuraw, "Introducing maxent.ot: an
    R package for Maximum Entropy constraint grammars". The constraints are their Table 25. Inserting the vowel X
    violates ``Dep-X``, and also

    - ``Dep-X/C_T`` between a consonant and an obstruent or nasal;
    - ``Dep-X/lab_``, ``Dep-X/cor_``, ``Dep-X/dors_`` or ``Dep-X/liq_`` after a consonant of that kind;
    - ``Dep-X/near Y`` when the nearest vowel is Y: the one before, at the end of a word, and otherwise the one after.

    Notes
    -----
    A tableau stands for a class of words, and is named after one of them. Where a class lists several nearest vowels,
    its candidates violate the constraint for each of them once. Where the tables say that a context may be "anything",
    they violate none of the constraints on that context.

    The paper's analyses use a file, ``Shona_tableaux.csv``, whose counts are smaller than these and whose violations
    are not all the same. Weights and likelihoods from these data therefore differ from the paper's figures.
    """
    constraints = [
        *(f"Dep-{vowel}" for vowel in _VOWELS),
        *(f"Dep-{vowel}/C_T" for vowel in _VOWELS),
        *(f"Dep-{vowel}/{kind}_" for vowel in _VOWELS for kind in _CONSONANTS),
        *(f"Dep-{vowel}/near {near}" for vowel in _VOWELS for near in _VOWELS),
    ]
    rows = []
    for word, consonant, nearest, counts in _SHONA:
        for vowel, count in zip(_VOWELS, counts, strict=True):
            violated = {f"Dep-{vowel}", f"Dep-{vowel}/{consonant}", *(f"Dep-{vowel}/near {near}" for near in nearest)}
            violations = [int(name in violated) for name in constraints]
            rows.append([word.replace("_", ""), word.replace("_", vowel), count, *violations])
    return pd.DataFrame(rows, columns=[*_LABELS, *constraints])


def schwa() -> pd.DataFrame:
    """Whether French speakers pronounce a schwa: 8 tableaux of 2 candidates, 7 constraints.

    The rates are from the experiment of Smith and Pater (2020), with 162 trials in each context. The counts and
    constraints are those of Flemming (2021), "Comparing MaxEnt and Noisy Harmonic Grammar", Glossa 6(1),
    doi:10.16995/glossa.5775.

    An input names its context: the site (a ``clitic``, whose schwa is underlying, or the end of a ``word``, where it
    is inserted), the consonants before it (``C`` or ``CC``), and the word after it (a stressed ``monosyllable`` or a
    ``disyllable``). The first six constraints make the basic analysis, and ``*CCC/iP`` belongs to the revised one.
    """
    rows = []
    for site, consonants, following, count in _SCHWA:
        name = f"{site}_{consonants}_{following}"
        clitic, cluster, clash = int(site == "clitic"), int(consonants == "CC"), int(following == "monosyllable")
        rows.append((name, "no_schwa", _SCHWA_TRIALS - count, 0, cluster, clash, clitic, 0, 1, cluster * (1 - clitic)))
        rows.append((name, "schwa", count, 1, 0, 0, 0, 1 - clitic, cluster, 0))
    return pd.DataFrame(rows, columns=[*_LABELS, "NoSchwa", "*CCC", "*Clash", "Max", "Dep", "*Cluster", "*CCC/iP"])
