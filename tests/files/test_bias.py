import pandas as pd
import pytest

from maxent_jax.errors import InputError
from maxent_jax.files import otsoft_bias_to_df, read_bias, read_grammar_tool_bias

BIAS = pd.DataFrame({"Constraint": ["*Coda", "NA"], "Mu": [0.0, 1.5], "Sigma": [10.0, 2.0]})


@pytest.mark.parametrize(
    "text",
    [
        "*Coda\t0\t10\nNA\t1.5\t2\n",
        "*Coda\t\t1e1\t\r\n\r\nNA\t1,5\t2",
        "Constraint,Mu,Sigma\n*Coda,0,10\nNA,1.5,2\n",
        "Priors\n\nname;mean;sd\n*Coda;0;10\nNA;1,5;2\nFrom the pilot\n",
        '"","constraint","sigma","mu"\n"1","*Coda",10,0\n"2","NA",2,1.5\n',
    ],
)
def test_bias_files(saved, text):
    pd.testing.assert_frame_equal(read_bias(saved(text)), BIAS)
    pd.testing.assert_frame_equal(otsoft_bias_to_df(saved(text)), BIAS)


def test_frames_are_read_by_name_or_else_in_order():
    pd.testing.assert_frame_equal(read_bias(BIAS.iloc[:, ::-1].assign(Note="x")), BIAS)
    pd.testing.assert_frame_equal(read_bias(BIAS.set_axis([0, 1, 2], axis=1)), BIAS)


def test_the_grammar_tool_gives_twice_the_variance(saved):
    pd.testing.assert_frame_equal(read_grammar_tool_bias(saved("*Coda\t0\t200\nNA\t1.5\t8\n")), BIAS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A\t0\t1\nB\t0\t0\n", "line 2, column 'Sigma': sigma must be above 0"),
        ("A\t0\nB\t0\t1\n", "line 1, column 'Sigma'"),
        ("A\tO\t1\nB\t0\t1\n", "line 1, column 'Mu': 'O'"),
        ("A\t0\t1\nA\t0\t1\n", "line 2: 'A' is listed twice"),
        ("A,0,1\nB,0,1,5\n", "line 2: '5' is one cell too many"),
        ("Constraint,Mu,Sigma^2\nA,0,4\n", "variance"),
        ("Input,Output,Frequency,A\na,b,1,1\n", "Expected the columns"),
        ("", "no rows"),
    ],
)
def test_bad_bias_files(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_bias(saved(text))
