"""Fitting a sampler to a table's rows, and doing so for a table in memory."""

from typing import Any, NamedTuple

import numpy as np

from .._containers.frames import has_index
from .._containers.frames.column import Frame, Names
from .._containers.labels import Labels, as_labels
from .._engine.classes import Classes, Groups
from .._engine.parameters import Rule
from .._engine.plan import Plan
from .._engine.tags import tags_of
from .._engine.threads import Workers
from .._planning.dataset import Dataset
from .._sampler import has_plan
from ..base import is_sampler
from ..exceptions import ParameterError
from ..over_sampling import SMOTE
from ._blocks import as_block, block_length, open_table
from ._labels import in_one_spelling, refuse_lost_class, refuse_strays
from ._recovery import recovered_plan
from ._roles import TARGET, Roles, adapted
from ._rows import EncodedRows, TableRows

SAMPLER = Rule(
    "a sampler, such as SMOTE()", lambda given: is_sampler(given) and not isinstance(given, type)
)


class TableFit(NamedTuple):
    sampler: Any
    plan: Plan
    classes: Classes
    rows: TableRows
    made: Frame
    labels: Labels


def checked_sampler(sampler: Any) -> Any:
    if sampler is None:
        return SMOTE()
    SAMPLER.check("sampler", sampler)
    return sampler


def fit_rows(
    sampler: Any,
    rows: EncodedRows,
    classes: Classes,
    workers: Workers,
    kind: type[Dataset] = Dataset,
) -> Plan:
    """Fit the sampler and return its plan, whether the rows are in memory or stored."""
    if rows.roles.within and not has_plan(sampler):
        raise ParameterError(
            f"{type(sampler).__name__} finds its neighbours itself, so it takes no within. Use one "
            "of fastimb's own samplers."
        )
    is_scaled = rows.roles.scale is not None
    data = kind(rows, classes, workers, _groups_of(rows), is_table=True, is_scaled=is_scaled)
    if has_plan(sampler):
        plan = sampler._fit_plan(data, rows.row_bytes)
    else:
        plan = recovered_plan(sampler, data)
    refuse_lost_class(sampler, classes, plan.counts(classes))
    if data.groups:
        data.groups.report()
    rows.layout_for(plan)  # which refuses values that the new rows could not be made from
    return plan


def fit_table(source: Frame, y: Any, roles: Roles, sampler: Any) -> TableFit:
    """Fit a clone of the sampler, and make its output."""
    block = as_block(source)
    sampler = adapted(sampler, roles)
    workers = sampler._checked_workers() if has_plan(sampler) else Workers()
    labels = sampler._read_target(y) if has_plan(sampler) else as_labels(y)
    if not len(source) == labels.count > 0:
        raise ValueError(f"X has {len(source):,} rows, and y has {labels.count:,} labels.")
    classes = labels.encode(workers)
    if classes.target is None and (respelled := in_one_spelling(y, classes)) is not None:
        block |= dict.fromkeys(roles.named(TARGET), respelled)
        labels = as_labels(respelled)
        classes = labels.encode(workers)
    refuse_strays(sampler, classes)
    rows = TableRows(block, roles)
    rows.n_jobs = workers.count
    plan = fit_rows(sampler, rows, classes, workers)
    rows = TableRows(block, roles, rows._encoder)  # frees the points before the output is made
    span = slice(0, len(plan))
    columns = rows.make(plan, span, workers)
    if classes.target is not None:  # a new row's is not its base row's
        for name in roles.named(TARGET):
            columns[name] = labels.make(plan, span, classes, workers)
    made = source.build(list(columns.values()))
    if tags_of(sampler).sampler_tags.keeps_index and has_plan(sampler) and has_index(made):
        made.index = source.native.index[plan.base_rows()]
    return TableFit(sampler, plan, classes, rows, open_table(made), labels)


def _groups_of(rows: EncodedRows) -> Groups | None:
    """The groups of `within`, numbered as they first appear. Null is a value like any other."""
    if not (names := list(dict.fromkeys(rows.roles.within))):
        return None
    code_of: dict[tuple[Any, ...], int] = {}
    codes = np.empty(len(rows), np.int32)
    done = 0
    for keys, places in rows.each_block(_keys, names):
        known = np.array([code_of.setdefault(key, len(code_of)) for key in keys], np.int32)
        codes[done : done + len(places)] = known[places]
        done += len(places)
        rows.require_room(len(code_of), names[0])
    return Groups(codes, list(code_of), names, np.zeros(len(code_of), bool))


def _keys(table: Any, first_row: int, names: Names) -> tuple[list[Any], np.ndarray]:
    """A block's distinct keys, and each row's place among them."""
    block = as_block(table)
    levels = [block[name].levels for name in names]
    joint = np.zeros(block_length(block), np.int64)
    for values, codes in levels:
        joint = joint * (len(values) + 1) + codes
        _, firsts, joint = np.unique(joint, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    keys = zip(*(each.objects(firsts[order]) for each in levels), strict=True)
    return list(keys), np.argsort(order).astype(np.int32)[joint]
