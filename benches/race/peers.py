"""Runs a job on a peer, in the current folder. Imports and DuckDB's start are not timed.

DuckDB sits out the jobs that write to SQLite, because it needs a downloaded extension for them.
There the peers are Polars with the ADBC driver, and Python's sqlite3 module.
"""

import csv
import sqlite3
import time
import tomllib
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import duckdb_peer
import polars_peer
from adbc_driver_sqlite import dbapi as adbc

# The same as rowpump's. DuckDB has no such setting.
GZIP_LEVEL = 3


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def create_tables(job: str, out: Path) -> None:
    """Runs the job's `before` SQL, so that every contender fills the same tables."""
    with closing(sqlite3.connect(out)) as db:
        spec = tomllib.loads(Path(f"{job}.toml").read_text())
        db.executescript(spec["destination"].get("before", ""))


def run_duckdb(job: str, out: Path) -> float:
    with duckdb.connect("../reference.duckdb", read_only=True) as db:
        db.execute(duckdb_peer.SETTINGS)
        for path in Path().glob("*.csv"):
            db.execute(duckdb_peer.view(path))
        return timed(lambda: db.execute(f"COPY ({duckdb_peer.QUERIES[job]}) TO '{out}'"))


def polars_to_file(job: str, out: Path) -> None:
    rows = polars_peer.TO_FILE[job]()
    if out.suffix == ".gz":
        rows.sink_ndjson(out, compression="gzip", compression_level=GZIP_LEVEL)
    else:
        rows.sink_csv(out)


def polars_to_tables(job: str, out: Path) -> None:
    with adbc.connect(str(out)) as db, db.cursor() as cursor:
        for name, rows in polars_peer.TO_TABLES[job]().items():
            cursor.adbc_ingest(name, rows.to_arrow(), mode="create_append")
        db.commit()


def sqlite3_load(out: Path) -> None:
    with closing(sqlite3.connect(out)) as db, db, open("orders.csv", newline="", encoding="utf-8") as file:
        keys: dict[tuple[str, str], int] = {}
        orders = csv.reader(file)
        next(orders)
        sales = (
            (int(order), keys.setdefault((country.upper(), currency), len(keys) + 1), int(qty), day)
            for order, _, _, qty, day, country, currency, _ in orders
        )
        db.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", sales)
        db.executemany("INSERT INTO markets (country, currency) VALUES (?, ?)", keys)


def sqlite3_copy(out: Path) -> None:
    with closing(sqlite3.connect(out)) as db:
        db.executescript("""
            ATTACH 'shop.db' AS shop;
            ATTACH '../reference.db' AS reference;
            BEGIN;
            CREATE TABLE sales (order_id INTEGER, order_date TEXT, country TEXT, category TEXT,
                                cents INTEGER, note TEXT);
            INSERT INTO sales
            SELECT order_id, order_date, upper(country), category, qty * price_cents, note
            FROM orders LEFT JOIN products USING (sku) WHERE qty <> 0;
            COMMIT;""")


def peers_of(job: str, out: Path) -> dict[str, Callable[[], float]]:
    """Each peer that can do the job, with a call that does it and gives the seconds."""

    def fill(work: Callable[[Path], None]) -> float:
        create_tables(job, out)
        return timed(partial(work, out))

    if job in polars_peer.TO_TABLES:
        return {
            "Polars": partial(fill, partial(polars_to_tables, job)),
            "sqlite3": partial(fill, sqlite3_load if job == "load" else sqlite3_copy),
        }
    if job in polars_peer.TO_FILE:
        return {
            "DuckDB": partial(run_duckdb, job, out),
            "Polars": partial(timed, partial(polars_to_file, job, out)),
        }
    return {}
