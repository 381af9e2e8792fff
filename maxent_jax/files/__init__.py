from maxent_jax.files.bias import otsoft_bias_to_df, read_bias, read_grammar_tool_bias
from maxent_jax.files.formulas import csv_text
from maxent_jax.files.read import load_table, otsoft_tableaux_to_df, read_tableaux
from maxent_jax.files.write import FORMATS, write_tableaux

__all__ = [
    "FORMATS",
    "csv_text",
    "load_table",
    "otsoft_bias_to_df",
    "otsoft_tableaux_to_df",
    "read_bias",
    "read_grammar_tool_bias",
    "read_tableaux",
    "write_tableaux",
]
