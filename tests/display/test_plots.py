import io
import itertools

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from maxent_jax.display import plots
from maxent_jax.errors import InputError

# Read as a formula, the first would fail to draw; a legend would drop the second.
NAMES = ["$\\ʁ{$", "_Max", "Id(t͡ʃɛ̃)"]
POINTS = pd.DataFrame({"Predicted": [0.2, 1, 0.5], "Observed": [0, 1, 0.6], "tokens": [0.5, 1e7, 9], NAMES[0]: NAMES})


@pytest.fixture
def ax():
    return Figure().subplots()


def grid(**values):
    """Scores over a shuffled full grid, best where every parameter is 3."""
    scores = pd.DataFrame(itertools.product(*values.values()), columns=list(values)).sample(frac=1, random_state=0)
    loss = (scores.clip(upper=50) - 3).abs().sum(axis=1)
    return scores.assign(mean_ll_test=-10 - loss, mean_ll_training=-40 - loss, se_ll_test=2.0)


def weight_table(weights, names):
    weights = np.array(weights, float)
    return pd.DataFrame({"weight": weights, "lower": weights - 1, "upper": weights + 1, "note": ""}, index=names)


def line(ax, name):
    return next(line for line in ax.lines if line.get_label().startswith(name)).get_xydata()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def row_names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.plot_predictions(POINTS, 0.5, colour=NAMES[0], names=NAMES[0], width=3.3),
        lambda: plots.plot_scores(grid(**{NAMES[0]: [1, 3]}), NAMES[:1], 10, 40),
        lambda: plots.plot_scores(grid(mu=[0, 3], sigma=[3, np.inf]), ["mu", "sigma"], 10, 40),
        lambda: plots.plot_tuning(pd.Series([1, -np.inf], pd.Index([1, 2], name=NAMES[0]), name=NAMES[0]), np.inf, 2),
        lambda: plots.plot_weights(weight_table([0, 0, 0], NAMES).assign(note=NAMES, lower=np.nan, upper=np.nan)),
        lambda: plots.plot_resamples(pd.DataFrame(np.eye(3), columns=NAMES)),
        lambda: plots.plot_path(pd.DataFrame([[0, 0, 0]], columns=NAMES, index=[np.inf])),
        lambda: plots.plot_learning(np.ones((1, 4, 3)), NAMES),
    ],
)
def test_each_plot_draws_awkward_input_with_no_warning_and_no_change_of_settings(draw):
    plt.get_backend()  # Choosing a backend is itself a change of setting.
    before = dict(mpl.rcParams)
    with mpl.rc_context({"font.family": "cmss10", "axes.unicode_minus": False}):  # A font with no IPA.
        inside = dict(mpl.rcParams)
        figure = draw().figure
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
        assert dict(mpl.rcParams) == inside
    plt.close(figure)
    assert dict(mpl.rcParams) == before


def test_a_figure_for_a_column_holds_all_its_text_at_a_size_that_can_be_read():
    table = weight_table([1, 2, 3], [name * 6 for name in NAMES]).assign(note=["identified by the prior", "fixed", ""])
    for ax in (plots.plot_weights(table, width=3.3), plots.plot_predictions(POINTS, 1, colour=NAMES[0], width=3.3)):
        ax.figure.draw_without_rendering()
        box, (width, height) = ax.figure.get_tightbbox(), ax.figure.get_size_inches()
        plt.close(ax.figure)
        assert 0 <= box.x0 < box.x1 <= width == 3.3
        assert 0 <= box.y0 < box.y1 <= height
        assert min(text.get_fontsize() for text in [*ax.get_yticklabels(), *ax.get_legend().get_texts()]) >= 8


def test_one_parameter_gives_sorted_curves_per_token_with_infinity_last(ax):
    scores = grid(sigma=[0.5, 3, 40, np.inf]).assign(mu=[(0, 1)] * 4)
    plots.plot_scores(scores, ["mu", "sigma"], 10, 40, ax)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Prior σ")
    assert line(ax, "Held out")[:, 1] == pytest.approx([-1.25, -1, -4.7, -5.7])
    assert line(ax, "Training")[1] == pytest.approx([3, -1])
    assert (ax.get_xticklabels()[-1].get_text(), ax.get_xticks()[-1]) == ("∞", line(ax, "Held out")[-1, 0])
    assert ax.collections[0].get_segments()[0] == pytest.approx(np.array([[3, -1.2], [3, -0.8]]))
    assert legend(ax)[-1].endswith("σ = 3")


def test_two_parameters_give_a_heat_map(ax):
    plots.plot_scores(grid(mu=[0, 3], sigma=[1, 3, 30], q=[3]), ["mu", "sigma", "q"], 10, 40, ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Prior σ", "Prior μ")
    assert ax.collections[0].get_array().data == pytest.approx(np.array([[-1.5, -1.3, -4], [-1.2, -1, -3.7]]))
    assert line(ax, "Best").tolist() == [[3, 3]]


@pytest.mark.parametrize(
    "scores",
    [
        grid(mu=[0, 3], sigma=[1, 3]).iloc[1:],
        grid(mu=[0, 3], sigma=[1, 3], q=[1, 3]),
        grid(mu=[3], sigma=[3]),
        grid(sigma=[1, 3]).assign(mu=[(0, 1), (1, 0)]),
        grid(sigma=[1, 3]).assign(mu=[np.nan, 0]),
        grid(mu=[0, 3], sigma=[1, 3]).assign(mu=0),
    ],
    ids=["ragged", "three", "single", "vectors", "missing", "same values, other scores"],
)
def test_other_grids_are_drawn_by_row(ax, scores):
    plots.plot_scores(scores, scores.columns.intersection(["mu", "sigma", "q"]), 10, 40, ax)
    assert line(ax, "Held out").tolist() == [[row, score / 10] for row, score in enumerate(scores.mean_ll_test)]
    assert legend(ax)[-1].endswith(f"row {np.argmax(scores.mean_ll_test)}")


def test_tuning_marks_a_best_between_the_points(ax):
    plots.plot_tuning(pd.Series([-3, -2], pd.Index([4, 1], name="scale"), name="Log evidence"), 2.5, -1, ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, -2], [4, -3]]
    assert line(ax, "Best").tolist() == [[2.5, -1]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Prior scale", "Log evidence")


def test_weights_are_ranked_and_a_huge_interval_runs_off_the_edge(ax):
    table = weight_table([1, 5, 3], NAMES)
    table.loc["_Max", ["upper", "note"]] = [np.inf, "divergent"]
    plots.plot_weights(table, ax)
    assert row_names(ax) == [NAMES[1], NAMES[2], NAMES[0]]
    top, *others = (segment[:, 0].tolist() for segment in ax.collections[0].get_segments())
    assert others == [[2, 4], [0, 2]]
    assert 5 < top[1] <= ax.get_xlim()[1] < 6
    assert (legend(ax), line(ax, " divergent").tolist()) == ([" divergent"], [[5, 0]])


def test_small_axes_show_the_largest_weights_and_say_so(ax):
    plots.plot_weights(weight_table([-1000, *range(1, 400)], range(400)), ax)
    names = row_names(ax)
    assert (names[0], names[-1]) == ("399", "0")
    assert f"{len(names)} largest of 400" in ax.get_xlabel()


def test_a_new_figure_names_all_55_constraints_without_overlap():
    ax = plots.plot_weights(weight_table(range(55), [f"Dep-{n}" for n in range(55)]))
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
    plt.close(ax.figure)
    assert len(boxes) == 55
    assert not any(above.overlaps(below) for above, below in itertools.pairwise(boxes))


def test_resamples_show_quantiles(ax):
    plots.plot_resamples(pd.DataFrame({"Max": np.arange(201.0)}), ax)
    assert line(ax, "Median").tolist() == [[100, 0]]
    assert [bars.get_segments()[0][:, 0].tolist() for bars in ax.collections] == [[50, 150], [5, 195]]


def test_paths_name_the_largest_apart_from_each_other(ax):
    weights = pd.DataFrame(np.outer([1, 0], 1 + np.arange(30) / 1000), index=pd.Index([100, 1], name="sigma"))
    plots.plot_path(weights, ax)
    assert [(text.get_text(), text.xy) for text in ax.texts] == [
        (str(n), (100, 1 + n / 1000)) for n in range(29, 22, -1)
    ]
    assert np.diff([text.get_position()[1] for text in ax.texts]).max() < -0.04
    assert len(ax.lines) == 30


def test_learning_shows_the_mean_and_a_band_from_first_step_to_last(ax):
    history = np.arange(101.0)[:, None, None] * np.linspace(0, 1, 5000)[None, :, None]
    plots.plot_learning(history, ["Max"], ax, steps=10 * np.arange(5000))
    assert ax.lines[0].get_xydata()[[0, -1]].tolist() == [[0, 0], [49990, 50]]
    corners = ax.collections[0].get_paths()[0].vertices
    assert set(corners[corners[:, 0] == 49990, 1].round(9)) == {5, 95}


@pytest.mark.parametrize(("path", "start"), [("a.PNG", b"\x89PNG"), ("a.b.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_images_take_their_format_from_the_name(path, start):
    assert plots.image_bytes(Figure(figsize=(1, 1)).subplots(), path).startswith(start)


@pytest.mark.parametrize("path", ["fit.docx", "fit"])
def test_an_unknown_suffix_is_refused(ax, path):
    with pytest.raises(InputError, match=rf"{path}.*\.png, \.pdf"):
        plots.image_bytes(ax, path)
