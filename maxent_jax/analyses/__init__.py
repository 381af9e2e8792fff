"""One module for each public function: a DataFrame in, a labelled result out."""
