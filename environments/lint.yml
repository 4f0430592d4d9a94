# Formatters and linters.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - clang-tools=21
  - clang-21 # for the built-in headers, such as stddef.h, that clang-tidy needs
  - ruff
  - mypy
  - shellcheck
