site_name: maxent_jax
site_description: Fit, compare and cross-validate MaxEnt and noisy constraint grammars
strict: true
use_directory_urls: false  # So that the pages also open as plain files.

theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from another host. Pygments colours the code instead.
extra_css: [site/style.css]
hooks: [docs/site/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Start:
      - Which function do I need?: index.md
      - Tutorial: tutorial.md
      - Reading a summary: summary.md
      - Coming from maxent.ot: maxent-ot.md
  - Data:
      - File formats: formats.md
      - Experiments: experiments.md
  - Grammars:
      - MaxEnt and hidden structure: models.md
      - Speakers and words: speakers.md
      - Noisy grammars: noisy.md
      - Stochastic OT: stochastic-ot.md
  - Analyses:
      - Tests and uncertainty: analyses.md
      - Priors: priors.md
      - Choosing a prior: tuning.md
      - Posteriors: posteriors.md
      - Simulating learners: learning.md
      - Tables and figures: paper.md
  - Look-up:
      - Reference: reference.md
      - Command line: command-line.md
      - Limits: limits.md
  - For programmers:
      - The JAX core: jax.md
      - GPUs and clusters: devices.md
      - Performance: performance.md
      - Contributing: contributing.md

# Under `strict`, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_style: friendly}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: alphabetical
            filters:
              - "!^_"
              - "!^(random|random_k|sketch|terms|to_record)$"  # For the library's own use.
              - "!^to_(html|latex|markdown|text|word)$"  # Every result has these, so they are shown once, under Report.
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_attribute_values: false
