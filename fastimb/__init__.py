"""Fast, exact resampling for imbalanced data, compatible with imbalanced-learn."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Names load on first use, so that importing fastimb costs nothing and needs no extra.
# __init__.pyi gives type checkers and editors the same names.
_NAMES_BY_MODULE = {
    "_benchmark": ["benchmark"],
    "_engine.targets": ["at_least", "at_most"],
    "_imblearn": ["patch_imblearn", "unpatch_imblearn"],
    "_versions": ["show_versions"],
    "base": ["FunctionSampler"],
    "combine": ["SMOTEENN", "SMOTETomek"],
    "evaluation": ["compare"],
    "over_sampling": [
        "ADASYN",
        "BorderlineSMOTE",
        "KMeansSMOTE",
        "RandomOverSampler",
        "SMOTE",
        "SMOTEN",
        "SMOTENC",
        "SVMSMOTE",
    ],
    "tables": ["TableSampler", "resample"],
    "under_sampling": [
        "AllKNN",
        "ClusterCentroids",
        "CondensedNearestNeighbour",
        "EditedNearestNeighbours",
        "InstanceHardnessThreshold",
        "NearMiss",
        "NegativeSampler",
        "NeighbourhoodCleaningRule",
        "OneSidedSelection",
        "RandomUnderSampler",
        "RepeatedEditedNearestNeighbours",
        "TomekLinks",
    ],
}
_MODULES = [
    "base",
    "combine",
    "datasets",
    "ensemble",
    "evaluation",
    "exceptions",
    "functional",
    "metrics",
    "model_selection",
    "multilabel",
    "neighbors",
    "over_sampling",
    "pipeline",
    "plans",
    "regression",
    "tables",
    "under_sampling",
    "utils",
]
_HOME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = [*_HOME, *_MODULES]

# These need an extra, so `from fastimb import *` leaves them out.
_HOME["resample_file"] = "files"
_MODULES += ["augment", "dask", "files", "plot", "spark", "torch"]


def __getattr__(name: str) -> Any:
    if name in _HOME:
        found = globals()[name] = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
        return found
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
