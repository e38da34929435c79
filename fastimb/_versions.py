"""What a bug report needs to say about the installation."""

import platform
import sys
from importlib.metadata import PackageNotFoundError, version

from . import __version__

_PACKAGES = [
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "llvmlite",
    "joblib",
    "threadpoolctl",
    "narwhals",
    "pynndescent",
    "pandas",
    "polars",
    "pyarrow",
    "deltalake",
    "pyiceberg",
    "dask",
    "pyspark",
    "matplotlib",
    "pillow",
    "torch",
    "cupy-cuda13x",
]


def show_versions(github: bool = False) -> None:
    """Print the system and the versions of the packages in use, for a bug report.

    Parameters
    ----------
    github : bool, default=False
        Print Markdown.

    Examples
    --------
    >>> import fastimb
    >>> fastimb.show_versions()  # doctest: +ELLIPSIS
    System...numpy...
    """
    sections = {
        "System": {
            "python": " ".join(sys.version.split()),
            "executable": sys.executable,
            "machine": platform.platform(),
        },
        "Python dependencies": {"fastimb": __version__}
        | {package: _version(package) for package in _PACKAGES},
    }
    for title, facts in sections.items():
        print(f"\n**{title}**\n" if github else f"\n{title}:")
        for name, value in facts.items():
            print(f"* {name}: `{value}`" if github else f"{name:>13}: {value}")


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
