"""One table from files whose columns differ."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from .metadata import inherited
from .places import Place
from .selection import Selection, require_distinct

Keys = Mapping[str, pa.Scalar]  # for columns that a file does not store


def union(schemas: Mapping[Place, pa.Schema], keys: Keys, selection: Selection) -> pa.Schema:
    """Of the columns that are to be read. One that only some files have is null in the others."""
    distinct: dict[Place, pa.Schema] = {}
    for place, schema in schemas.items():
        if not any(map(schema.equals, reversed(distinct.values()))):
            require_distinct(schema.names)
            distinct[place] = schema
    stored = dict.fromkeys(name for schema in distinct.values() for name in schema.names)
    needed = set(selection.needed([*stored, *(name for name in keys if name not in stored)]))
    first, common = next(iter(distinct)), pa.schema([])
    for place, schema in distinct.items():
        _require_one_spelling(common.names, [*needed.intersection(schema.names)], place)
        try:
            own = pa.schema(field for field in schema if field.name in needed)
            common = pa.unify_schemas([common, own], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The types in {place} differ from {first}'s: {error}") from None
    for place, schema in distinct.items():
        for name in needed.intersection(schema.names):
            own, unified = (str(each.field(name).type) for each in (schema, common))
            if own.count("decimal") > unified.count("decimal"):
                raise ValueError(
                    f"Column {name!r} is {own} in {place}, and would be rounded to the floats of "
                    f"other files. Rewrite them alike, or pass drop=[{name!r}]."
                )
    everywhere = needed.intersection(*(schema.names for schema in distinct.values()))
    fields = [field if field.name in everywhere else field.with_nullable(True) for field in common]
    fields += [pa.field(name, keys[name].type) for name in keys if name in needed - stored.keys()]
    return inherited(pa.schema(fields), [*distinct.values()])


def conformed(
    columns: Mapping[str, pa.Array], n_rows: int, fields: Iterable[pa.Field], keys: Keys, of: Place
) -> pa.Table:
    schema, arrays = pa.schema(fields), []
    for field in schema:
        cells = columns.get(field.name)
        if cells is None:
            key = keys.get(field.name)
            cells = pa.nulls(n_rows, field.type) if key is None else pa.repeat(key, n_rows)
        try:
            arrays.append(cells if cells.type == field.type else cells.cast(field.type))
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {field.name!r} of {of} does not fit the table's {field.type}: {error}"
            ) from None
    return pa.Table.from_arrays(arrays, schema=schema)


def _require_one_spelling(earlier: Sequence[str], names: Sequence[str], place: Place) -> None:
    absent = {name.casefold(): name for name in set(earlier) - set(names)}
    for name in set(names) - set(earlier):
        if (other := absent.get(name.casefold())) is not None:
            raise ValueError(f"Column {name!r} of {place} is {other!r} in other files. Rename it.")
