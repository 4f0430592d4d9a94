"""./dev format: rewrites files in the project's format."""

import argparse
import subprocess
import sys
from pathlib import Path

from tools.project_files import ROOT, project_files


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev format", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    files = project_files(parser.parse_args().paths)
    steps = [
        (["clang-format", "-i"], files.cpp),
        (["ruff", "check", "--quiet", "--select", "I", "--fix"], files.python),
        (["ruff", "format", "--quiet"], files.python),
    ]
    statuses = [subprocess.call([*command, *paths], cwd=ROOT) for command, paths in steps if paths]
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
