from maxent_jax.cli import main

main()
