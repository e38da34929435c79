"""What `realism()` finds in real tables, with and without the rules that are found."""

from pathlib import Path

import pandas as pd

from benchmarks import publish
from fastimb import SMOTE, resample

ROUTE = ["origin", "dest", "distance"]


def judged(name, table, **columns):
    result = resample(table, "label", SMOTE(random_state=0), **columns)
    found, new, impossible = result.realism(), result.data[len(table) :], ""
    if set(ROUTE) <= set(table):
        impossible = f"{1 - len(new.merge(table[ROUTE].drop_duplicates())) / len(new):.1%}"
    first = f", first `{found.rules[0].text}`" if found.rules else ""
    return [name, f"{found.auc:.2f}", f"{len(found.rules)}{first}", impossible]


def main():
    parser = publish.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of sets, as Parquet")
    given = parser.parse_args()
    folder = given.data
    flights = pd.read_parquet(folder / "flights.parquet")
    rows = [
        judged("flights", flights),
        judged("flights, with `together=[]`", flights, together=[]),
        judged("mammography", pd.read_parquet(folder / "mammography.parquet")),
    ]
    header = ["Table", "AUC", "Rules broken", "New rows with an impossible route"]
    publish.publish("realism", publish.table(header, rows), given.write)


if __name__ == "__main__":
    main()
