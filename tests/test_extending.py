"""The guide's three examples of an addition work, each as one new file in a copy of the package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import maxent_jax as mx

GUIDE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text(encoding="utf-8")
SCRIPT = """
import numpy as np, pandas as pd, maxent_jax as mx
from scipy.optimize import brentq
from maxent_jax.analyses.learning_curve import learning_curve
from maxent_jax.core.priors.quartic import Quartic

frame = pd.DataFrame({"Input": "a", "Output": ["x", "y"], "Frequency": [30, 10], "A": [0, 1]})
def optimum(share, slope): return brentq(lambda w: share * (10 - 40 / (1 + np.exp(w))) + slope(w), 0, 9)

mx.optimize_weights(frame, grammar="sharp").save("sharp.json")
assert np.isclose(mx.load_model("sharp.json").weights["A"], np.log(3) / 2)
assert np.isclose(mx.optimize_weights(frame, prior=Quartic()).weights["A"], optimum(1, lambda w: 4 * w**3))
curve = learning_curve(frame, [0.1, 1], sigma=1)["A"]
assert np.allclose(curve, [optimum(share, lambda w: w) for share in (0.1, 1)], atol=1e-3)
"""


def test_a_prior_a_grammar_and_an_analysis_are_each_one_file(tmp_path):
    package = shutil.copytree(Path(mx.__file__).parent, tmp_path / "maxent_jax")
    examples = re.findall(r"```py\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL)
    assert len(examples) == 3
    for name, code in examples:
        (package / name).write_text(code)
    subprocess.run([sys.executable, "-W", "error", "-c", SCRIPT], cwd=tmp_path, check=True)
