"""Fitting a sampler to a table's rows, and doing so for a table in memory."""

from typing import Any, NamedTuple

from .._containers.frames import has_index
from .._containers.frames.column import Frame
from .._containers.labels import Labels, as_labels
from .._engine.classes import Classes
from .._engine.parameters import Rule
from .._engine.plan import Plan
from .._engine.tags import tags_of
from .._engine.threads import Workers
from .._planning.dataset import Dataset
from .._sampler import has_plan
from ..base import is_sampler
from ..exceptions import ParameterError
from ..over_sampling import SMOTE
from ._blocks import Block, as_block, open_table
from ._encoder import Encoder, encoder_of
from ._groups import groups_of
from ._labels import in_one_spelling, refuse_lost_class, refuse_strays
from ._recovery import recovered_plan
from ._roles import TARGET, Roles, adapted
from ._rows import EncodedRows, TableRows

SAMPLER = Rule(
    "a sampler, such as SMOTE()", lambda given: is_sampler(given) and not isinstance(given, type)
)


class HeldEncoding:
    """A table's encoder, which is made only if something reads values."""

    def __init__(self, block: Block, roles: Roles, workers: Workers) -> None:
        self.block, self.roles, self._threads = block, roles, workers.count
        self._encoder: Encoder | None = None

    def __call__(self) -> Encoder:
        if self._encoder is None:
            rows, workers = self.rows(), Workers(self._threads)
            self._encoder = encoder_of(self.roles, rows.each_block, rows.require_room, workers)
        return self._encoder

    @property
    def found(self) -> list[str]:
        return [*self.roles.found, *(self._encoder.found if self._encoder else ())]

    def rows(self) -> TableRows:
        return TableRows(self.block, self.roles, self)


class Fitted(NamedTuple):
    sampler: Any
    plan: Plan
    classes: Classes
    encoding: HeldEncoding
    made: Frame
    labels: Labels


def checked_sampler(sampler: Any) -> Any:
    sampler = SMOTE() if sampler is None else sampler
    SAMPLER.check("sampler", sampler)
    return sampler


def fit_rows(
    sampler: Any,
    rows: EncodedRows,
    classes: Classes,
    workers: Workers,
    kind: type[Dataset] = Dataset,
) -> Plan:
    """Wherever the rows are."""
    if rows.roles.within and not has_plan(sampler):
        raise ParameterError(
            f"{type(sampler).__name__} finds its neighbours itself, so it takes no within. Use one "
            "of fastimb's own samplers."
        )
    is_scaled = rows.roles.scale is not None
    data = kind(rows, classes, workers, groups_of(rows), is_table=True, is_scaled=is_scaled)
    if has_plan(sampler):
        plan = sampler._fit_plan(data, rows.row_bytes)
    else:
        plan = recovered_plan(sampler, data)
    refuse_lost_class(sampler, classes, plan.counts(classes))
    if data.groups:
        data.groups.report()
    rows.encoder_for(plan)  # which refuses values that the new rows could not be made from
    return plan


def fit_held(source: Frame, y: Any, roles: Roles, sampler: Any) -> Fitted:
    """Fit a clone of the sampler, and make its output."""
    block, sampler = as_block(source), adapted(sampler, roles)
    workers = sampler._workers() if has_plan(sampler) else Workers()
    labels = sampler._read_target(y) if has_plan(sampler) else as_labels(y)
    if not len(source) == len(labels) > 0:
        raise ValueError(f"X has {len(source):,} rows, and y has {len(labels):,} labels.")
    classes = labels.encode(workers)
    if classes.target is None and (respelled := in_one_spelling(y, classes)) is not None:
        block |= dict.fromkeys(roles.named(TARGET), respelled)
        classes = (labels := as_labels(respelled)).encode(workers)
    refuse_strays(sampler, classes)
    encoding = HeldEncoding(block, roles, workers)
    # The encoded rows are let go before the output takes its room.
    plan = fit_rows(sampler, encoding.rows(), classes, workers)
    columns = encoding.rows().make(plan, slice(0, len(plan)), workers)
    if classes.target is not None:  # a new row's is not its base row's
        for name in roles.named(TARGET):
            columns[name] = labels.make(plan, slice(0, len(plan)), classes, workers)
    made = source.build(list(columns.values()))
    if tags_of(sampler).sampler_tags.keeps_index and has_plan(sampler) and has_index(made):
        made.index = source.native.index[plan.base_rows()]
    return Fitted(sampler, plan, classes, encoding, open_table(made), labels)
