"""Which step each fit parameter goes to."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

Keywords = dict[str, dict[str, Any]]  # for one step, by the method that receives them

FITS = ("fit", "fit_transform", "fit_predict")


def route(pipeline: Pipeline, method: str, params: dict[str, Any]) -> list[Keywords]:
    names = [name for name, _ in pipeline.steps]
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(pipeline, method if method in FITS else "fit", **params)
        steps = [routed.get(name, {}) for name in names]
        return [{callee: dict(given) for callee, given in step.items()} for step in steps]
    by_step: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in params.items():
        name, _, parameter = key.partition("__")
        if key == "groups":
            raise ValueError(
                "Pipeline.fit takes no groups. To keep groups in one fold, give them to the "
                "search or to cross_validate. To keep neighbours in one group, use "
                "TableSampler(within=[...]). If a step takes them, write step__groups."
            )
        if not parameter or name not in by_step:
            raise ValueError(
                f"Pipeline.fit does not accept the {key} parameter. Start it with the name of "
                f"one of the steps {names}, as in {names[-1]}__{parameter or key}."
            )
        by_step[name][parameter] = value
    return [dict.fromkeys(FITS, given) for given in by_step.values()]


def slots_of(steps: list[Keywords]) -> list[tuple[dict[str, Any], str]]:
    """Each parameter once, though several methods of a step may share one dict."""
    holders = {id(holder): holder for step in steps for holder in step.values()}
    return [(holder, key) for holder in holders.values() for key in holder]
