"""A folder of Parquet parts that a cluster's workers write, so that no row passes the client."""

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from .._jobs.digest import Digest, digest_text
from .._jobs.output import Output
from .._jobs.plain import cast_table, plain_table
from .._jobs.threads import Threads
from .atomic import PART_BYTES, part_names, shared_folder, whole_file
from .metadata import refreshed
from .parquet import DataFile, ParquetInput
from .places import Place
from .selection import Selection
from .writers import Format

_DIGESTED_BYTES = 1 << 26  # of whole rows, of which a step reads only some columns


def write_parts(output: Output, place: Place, form: Format, overwrite: bool) -> None:
    """The digest runs down whole columns, so steps read those back from the parts."""
    runner, made = output.runner, [block for block in output.blocks() if block[0]]
    step = max(1, PART_BYTES // (2 * output.block_bytes))
    groups = [made[start : start + step] for start in range(0, len(made), step)]
    name, schema = part_names(form.suffix), runner.share(refreshed(output.schema))
    with shared_folder(place, overwrite) as root:
        parts, done = [root / name(number) for number in range(len(groups))], 0
        for n_rows in runner.fetch(
            runner.call(_write, part, form, schema, *(block for _, block in blocks))
            for part, blocks in zip(parts, groups, strict=True)
        ):
            output.progress.reach(done := done + n_rows, output.n_rows)
        plain = plain_table(output.schema.empty_table()).schema
        step = -(-len(plain) // runner.slots)
        shares = (pa.schema([*plain][at : at + step]) for at in range(0, len(plain), step))
        hashes = runner.fetch(runner.call(_hashes, parts, share) for share in shares)
        output.digest = digest_text(b"".join(hashes))
        output.check()


def _write(part: Place, form: Format, schema: pa.Schema, *blocks: pa.Table) -> int:
    if part.store is None and part.parent.status() is None:
        raise FileNotFoundError(
            f"A worker cannot see {part.parent.parent}. Name a folder that all share, or one file."
        )
    writer = form.writer(schema)
    with whole_file(part, overwrite=True) as file:  # a step may be run again
        writer.write(file, map(writer.encode, blocks))
    return sum(map(len, blocks))


def _hashes(parts: Sequence[Place], schema: pa.Schema) -> bytes:
    selection = Selection(schema.names[0], columns=schema.names)
    source = ParquetInput([DataFile(part, {}) for part in parts], selection)
    with closing(Threads()) as threads:
        digest = Digest(schema, threads)
        for block in source.blocks(_DIGESTED_BYTES):
            digest.update(cast_table(plain_table(block), schema))
    return digest.hashes()
