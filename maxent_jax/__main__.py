from maxent_jax.cli import run

run()
