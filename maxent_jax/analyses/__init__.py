"""The public analyses: a DataFrame in, a labelled result out."""
