from maxent_jax.files.read import load_table, otsoft_bias_to_df, otsoft_tableaux_to_df, read_tableaux

__all__ = ["load_table", "otsoft_bias_to_df", "otsoft_tableaux_to_df", "read_tableaux"]
