"""Writes the data that data.sql describes, in each contender's own format."""

import shutil
from pathlib import Path

import duckdb
from adbc_driver_sqlite import dbapi as adbc

SMALL = 1_000
REFERENCE = {
    "customers": "id INTEGER PRIMARY KEY, name TEXT, segment TEXT",
    "products": "sku TEXT PRIMARY KEY, category TEXT, price_cents INTEGER",
    "countries": "code TEXT PRIMARY KEY, region TEXT",
    "rates": "currency TEXT, valid_from TEXT, rate_ppm INTEGER, PRIMARY KEY (currency, valid_from)",
    "accounts": "id INTEGER PRIMARY KEY, owner TEXT, tier INTEGER",
    "devices": "serial TEXT PRIMARY KEY, site TEXT, bias INTEGER",
    "prices": "item INTEGER, since TEXT, cents INTEGER, PRIMARY KEY (item, since)",
    "members": "email TEXT PRIMARY KEY, name TEXT, plan TEXT",
}
ORDERS = (
    "order_id INTEGER PRIMARY KEY, customer_id INTEGER, sku TEXT, qty INTEGER,"
    " order_date TEXT, country TEXT, currency TEXT, note TEXT"
)
# Each source has the race's rows divided by this.
SOURCES = {
    "orders.csv": 1,
    "contacts.csv": 2,
    "events.csv": 40,
    "survey.csv": 2,
    "tickets.csv": 1,
    "invoices.csv": 1,
    "requests.csv": 1,
    "clicks.jsonl.gz": 1,
    "readings.csv": 1,
    "baskets.csv": 1,
    "sales.csv": 1,
    "logins.csv": 1,
}
ANSWERS = ", ".join(
    f"pick(response_id, 'q{n}', ['yes', 'no', 'often', 'never']) AS q{n}"
    if n % 2
    else f"draw(response_id, 'q{n}', 10_000) AS q{n}"
    for n in range(1, 97)
)


def to_sqlite(rows: duckdb.DuckDBPyRelation, path: Path, table: str, columns: str) -> None:
    with adbc.connect(str(path)) as db, db.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {table} ({columns})")
        cursor.adbc_ingest(table, rows.to_arrow_reader(), mode="append")
        db.commit()


def write_reference(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    with duckdb.connect(folder / "reference.duckdb") as native:
        for table, columns in REFERENCE.items():
            parquet = str(folder / f"{table}.parquet")
            db.view(table).write_parquet(parquet)
            native.read_parquet(parquet).create(table)
            to_sqlite(native.table(table), folder / "reference.db", table, columns)


def write_sources(db: duckdb.DuckDBPyConnection, folder: Path, rows: int | None) -> None:
    """Without `rows`, every source is small."""
    folder.mkdir()
    for file, divisor in SOURCES.items():
        name = file.split(".")[0]
        columns = f"*, {ANSWERS}" if name == "survey" else "*"
        count = rows // divisor if rows else SMALL
        db.execute(f"COPY (SELECT {columns} FROM {name}({count})) TO ?", [str(folder / file)])
    to_sqlite(db.read_csv(folder / "orders.csv", all_varchar=True), folder / "shop.db", "orders", ORDERS)


def generate(folder: Path, rows: int, seed: int) -> None:
    """Writes the reference tables to `folder`, and the sources to its `small` and `large`."""
    draft = folder.with_suffix(".part")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    with duckdb.connect() as db:
        db.execute(f"SET VARIABLE rows = {rows}; SET VARIABLE seed = {seed}")
        db.execute(Path(__file__).with_name("data.sql").read_text(encoding="utf-8"))
        write_reference(db, draft)
        write_sources(db, draft / "small", None)
        write_sources(db, draft / "large", rows)
    draft.rename(folder)
