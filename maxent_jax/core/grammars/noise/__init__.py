"""The noisy Harmonic Grammars that Flemming (2021) compares with MaxEnt.

In each, standard normal noise perturbs the harmonies ``violations @ weights``, the lowest harmony wins, and exact
ties are shared evenly. They differ in where the noise goes: on each candidate (`NormalMaxEnt`), on each weight
(`NHG`), or on each weight, which is then clipped at 0 (`CensoredNHG`).

Flemming, E. (2021). Comparing MaxEnt and Noisy Harmonic Grammar. Glossa 6(1).
"""
