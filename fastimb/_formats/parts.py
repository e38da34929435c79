"""Writing a table as parts, in this process or on a cluster's workers."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._jobs.digest import Digest, digest_text
from .._jobs.output import Output
from .._jobs.plain import cast_table, plain_table
from .atomic import synced, whole_file
from .hive import folder_name
from .parquet import DataFile, ParquetInput
from .places import Place, StrPath, locate
from .schemas import conformed, refreshed
from .selection import Selection
from .writers import Format

PART_BYTES = 256 * 10**6  # unpacked
_NAME = "part-{:05}-{}{}"  # parts of different runs never share a name, so an upload replaces none
_DIGESTED_BYTES = 1 << 26  # of whole rows, of which a step reads only some columns


def write(
    output: Output, schema: pa.Schema, by: Sequence[str], form: Format, root: StrPath, scratch: Any
) -> None:
    """pyarrow's `write_dataset` takes no writer of ours, and escapes letters outside ASCII."""
    encode, write = form.writer(refreshed(schema, by), output.sizes.at_once())

    def encoded(block: pa.Table) -> tuple[str, int, Any]:
        if not block.schema.equals(schema):
            columns = dict(zip(block.column_names, block.columns, strict=True))
            block = conformed(columns, len(block), schema, {}, locate("the output"))
        folder = "/".join(folder_name(key, block[key][0].as_py()) for key in by)
        return folder, block.nbytes, encode(block.drop_columns(by))

    run, made = secrets.token_hex(4), {Path()}
    with output.fetched(encoded, scratch, by) as pieces:
        parts = groupby(_numbered(pieces), itemgetter(0)) if output.n_rows else [(("", 0), [])]
        for (folder, number), some in parts:
            levels = {Path(folder), *Path(folder).parents} - made
            if twins := [level for level in levels if (root / level).exists()]:
                raise ValueError(
                    f"This disk takes the folder {min(twins)} for another whose name differs "
                    "only in case or accents. Spell those values alike, or use another disk."
                )
            made |= levels
            Path(root, folder).mkdir(parents=True, exist_ok=True)
            path = Path(root, folder, _NAME.format(number, run, form.suffix))
            with open(path, "xb") as file, synced(file):
                write(file, map(itemgetter(1), some))


def write_on_workers(output: Output, form: Format, root: Place) -> None:
    """No row passes the client. The digest runs down whole columns, so steps read those back."""
    runner, made = output.runner, [block for n_rows, block in output.blocks() if n_rows]
    step, run = max(1, PART_BYTES // (2 * output.sizes.stored_bytes)), secrets.token_hex(4)
    groups = [made[start : start + step] for start in range(0, len(made), step)]
    parts = [root / _NAME.format(number, run, form.suffix) for number in range(len(groups))]
    schema, done = runner.share(refreshed(output.schema)), 0
    for n_rows in runner.fetch(
        runner.call(_write_part, part, form, schema, *blocks)
        for part, blocks in zip(parts, groups, strict=True)
    ):
        output.job.progress.reach(done := done + n_rows, output.n_rows)
    plain = list(plain_table(output.schema.empty_table()).schema)
    step = -(-len(plain) // runner.slots)
    shares = (pa.schema(plain[at : at + step]) for at in range(0, len(plain), step))
    hashes = runner.fetch(runner.call(_hashes, parts, share) for share in shares)
    output.digest = digest_text(b"".join(hashes))
    output.job.check_notices()


def _numbered(pieces: Iterable[tuple[str, int, Any]]) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each piece after its part's folder and number."""
    current, number, held = None, -1, 0
    for folder, n_bytes, piece in pieces:
        if folder != current or held >= PART_BYTES:
            current, number, held = folder, number + 1, 0
        held += n_bytes
        yield (folder, number), piece


def _write_part(part: Place, form: Format, schema: pa.Schema, *blocks: pa.Table) -> int:
    if part.store is None and part.parent.status() is None:
        raise FileNotFoundError(
            f"A worker cannot see {part.parent.parent}. Name a folder that all share, or one file."
        )
    encode, write = form.writer(schema)
    with whole_file(part, overwrite=True) as file:  # a step may be run again
        write(file, map(encode, blocks))
    return sum(map(len, blocks))


def _hashes(parts: Sequence[Place], schema: pa.Schema) -> bytes:
    selection = Selection(schema.names[0], columns=schema.names)
    source = ParquetInput([DataFile(part, {}) for part in parts], selection)
    digest = Digest(schema)
    for block in source.blocks(_DIGESTED_BYTES):
        digest.update(cast_table(plain_table(block), schema))
    return digest.hashes()
