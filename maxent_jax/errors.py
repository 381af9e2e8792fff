"""The errors and warnings that every layer raises."""


class InputError(ValueError):
    """Bad input. The message names the place and the cure."""


class FitWarning(UserWarning):
    """A result needs care in reading."""


class ConvergenceWarning(FitWarning):
    """A fit stopped short of its optimum."""


class DivergenceWarning(FitWarning):
    """The data push some weights towards infinity."""
