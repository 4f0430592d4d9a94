# Formatters and linters.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - clang-tools=21
  - ruff
  - mypy
  - shellcheck
