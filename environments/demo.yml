# The demo's script needs only the standard library.
channels:
  - conda-forge
dependencies:
  - python=3.12
