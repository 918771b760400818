#!/usr/bin/env python3
"""Time a join of two files beside DuckDB and beside a lookup: join.py ROWPUMP [ROWS] [sorted|shuffled]

Each order has at most one payment, so a left join and a lookup give the same rows, which is checked.
DuckDB runs twice: free to choose its order, and in the key order that rowpump's join gives.
Needs the duckdb package and GNU time. DuckDB's figures include starting Python.
"""

import hashlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
SOURCE = """
destination.path = "out.csv"
[source]
path = "orders.csv"
types = { id = "int" }
"""
PAYMENTS = """
path = "payments.csv"
types = { id = "int", cents = "int" }
"""
JOIN = f'{SOURCE}[source.join]{PAYMENTS}on = ["id"]\nkind = "left"\n'
JOBS = {
    "join": JOIN,
    "join, 64 MB": f'memory = "64MB"\n{JOIN}',
    "lookup": f'script = "lookup.rhai"\n{SOURCE}[tables.payments]{PAYMENTS}'
    '[lookups.paid]\nsql = "SELECT cents, method FROM payments WHERE id = ?"\n',
}
SCRIPT = 'let paid = lookup("paid", src.id); dst = src; dst.cents = paid?.cents; dst.method = paid?.method;'
QUERY = "SELECT * FROM 'orders.csv' LEFT JOIN 'payments.csv' USING (id)"
QUERIES = {"DuckDB, any order": QUERY, "DuckDB, key order": f"{QUERY} ORDER BY id"}


def write_inputs(folder: Path, rows: int, shuffled: bool) -> None:
    chance = random.Random(1)
    orders = [f"{n},customer {chance.randrange(100_000)},SKU-{chance.randrange(9999)}\n" for n in range(rows)]
    paid = sorted(chance.sample(range(rows * 11 // 10), rows))
    payments = [f"{n},{chance.randrange(50_000)},{chance.choice(['card', 'cash', 'bank'])}\n" for n in paid]
    for name, header, lines in [("orders", "id,customer,sku", orders), ("payments", "id,cents,method", payments)]:
        if shuffled:
            chance.shuffle(lines)
        (folder / f"{name}.csv").write_text(f"{header}\n{''.join(lines)}")


def commands(rowpump: Path, folder: Path) -> dict[str, list[str]]:
    (folder / "lookup.rhai").write_text(SCRIPT)
    found = {}
    for number, (name, job) in enumerate(JOBS.items()):
        (folder / f"{number}.toml").write_text(job)
        found[name] = [str(rowpump), "run", f"{number}.toml"]
    for name, query in QUERIES.items():
        found[name] = [sys.executable, "-c", f"import duckdb; duckdb.sql(\"COPY ({query}) TO 'out.csv'\")"]
    return found


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    (folder / "out.csv").unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run(["time", "-f", "%M", "-o", "peak", *command], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started, int((folder / "peak").read_text()) / 1024


def main() -> None:
    rowpump = Path(sys.argv[1]).resolve()
    rows = int(sys.argv[2]) if len(sys.argv) > 2 else 2_000_000
    for order in sys.argv[3:] or ["sorted", "shuffled"]:
        with tempfile.TemporaryDirectory() as scratch:
            folder, digests = Path(scratch), set()
            write_inputs(folder, rows, shuffled=order == "shuffled")
            for name, command in commands(rowpump, folder).items():
                seconds, peaks = zip(*(measure(command, folder) for _ in range(ROUNDS)), strict=True)
                print(f"{order:9} {name:18} {statistics.median(seconds):5.2f} s {max(peaks):5.0f} MB", flush=True)
                lines = sorted((folder / "out.csv").read_bytes().splitlines())
                digests.add(hashlib.sha256(b"\n".join(lines)).digest())
            if len(digests) != 1:
                sys.exit("the results differ")


if __name__ == "__main__":
    main()
