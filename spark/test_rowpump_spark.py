"""The helper on a cluster of two executors, against the same jobs on one machine."""

import csv
import io
import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import DataFrame, SparkSession
from rowpump_spark import RowpumpError, run

ORDERS_JOB = """
script = "../scripts/orders.rhai"
database = "reference.db"
params = { least = 1, salt = { env = "ROWPUMP_TEST_SALT" } }
tables.rates = { path = "rates.csv", types = { rate = "float" } }
lookups.customer.sql = "SELECT name, segment FROM customers WHERE id = ?"
lookups.rate.sql = "SELECT rate FROM rates WHERE segment = ?"
outputs.large.path = "large.csv"
errors.path = "rejects.csv"
[source]
path = "orders.csv"
types = { id = "int", customer = "int", qty = "int", price = "decimal", day = "date:%d/%m/%Y" }
"""
ORDERS_SCRIPT = """
import "rules" as rules;
if src.qty < params.least { skip(); }
let customer = lookup("customer", src.customer) ?? reject(`no customer ${src.customer}`);
dst.id = src.id;
dst.name = customer.name;
dst.total = rules::total(src.qty, src.price, lookup("rate", customer.segment));
dst.day = src.day;
dst.token = sha256(params.salt + customer.name);
if src.qty == 6 { emit("large", #{ id: src.id }); }
"""


@pytest.fixture(scope="module")
def spark() -> Iterator[SparkSession]:
    os.environ.update(
        SPARK_HOME=pyspark.__path__[0],
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
        TZ="America/New_York",
    )
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.task.maxFailures", "1")
        .config("spark.scheduler.minRegisteredResourcesRatio", "1")
        .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "180s")
        .config("spark.cores.max", "2")
        .getOrCreate()
    )
    # The driver counts as one.
    assert len(session.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3
    yield session
    session.stop()


def write_job(folder: Path, script: str, more: str = "") -> Path:
    (folder / "job.rhai").write_text(script)
    (folder / "job.toml").write_text(f'script = "job.rhai"\n{more}\n[source]\npath = "unused.csv"\n')
    return folder / "job.toml"


def as_text(frame: DataFrame) -> list[list[str]]:
    return [frame.columns, *([str(value) for value in row] for row in frame.collect())]


def read_csv(text: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text)))


def test_a_cluster_gives_the_rows_and_rejects_of_one_machine(
    spark: SparkSession, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ROWPUMP_TEST_SALT", "set after the executors started")
    home, scripts = tmp_path / "job", tmp_path / "scripts"
    home.mkdir()
    scripts.mkdir()
    (home / "job.toml").write_text(ORDERS_JOB)
    (home / "rates.csv").write_text("segment,rate\ns0,0.9\ns1,0.85\n")
    (scripts / "orders.rhai").write_text(ORDERS_SCRIPT)
    (scripts / "rules.rhai").write_text("fn total(qty, price, rate) { (qty * price * rate).round(2) }")
    with closing(sqlite3.connect(home / "reference.db")) as db, db:
        db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, segment TEXT)")
        db.executemany(
            "INSERT INTO customers VALUES (?, ?, ?)", [(n, f'Zoë, "{n}"', f"s{n % 2}") for n in range(45)]
        )
    orders = [(n, n % 50, n % 7, Decimal(n) / 100, date(2024, 1 + n % 12, 1 + n % 28)) for n in range(5000)]
    lines = [f"{n},{customer},{qty},{price},{day:%d/%m/%Y}\n" for n, customer, qty, price, day in orders]
    (home / "orders.csv").write_text("id,customer,qty,price,day\n" + "".join(lines))
    alone = subprocess.run(
        ["rowpump", "run", home / "job.toml", "--param", "least=2"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert alone.returncode == 3, alone.stderr

    schema = "id long, customer int, qty int, price decimal(10,2), day date"
    frame = spark.createDataFrame(spark.sparkContext.parallelize(orders, 4), schema)
    result = run(frame, home / "job.toml", params={"least": 2})
    # From here on, only the copies that were shipped exist.
    moved = home.rename(tmp_path / "moved")
    scripts.rename(tmp_path / "moved scripts")
    result.unpersist()

    assert result.rows.schema.simpleString() == (
        "struct<id:bigint,name:string,total:decimal(38,2),day:date,token:string>"
    )
    assert as_text(result.rows) == read_csv(alone.stdout)
    assert as_text(result.outputs["large"]) == read_csv((moved / "large.csv").read_text())
    rejects = [[row[0], row[7]] for row in read_csv((moved / "rejects.csv").read_text())]
    assert len(rejects) > 300
    assert as_text(result.rejects.select("id", "_error")) == rejects


def test_values_and_nulls_come_back_as_they_went(spark: SparkSession, tmp_path: Path) -> None:
    schema = "`a = b` string, i long, f double, d decimal(38,9), b boolean, day date, at timestamp, ntz timestamp_ntz"
    repeated_hour = datetime(2024, 11, 3, 6, 30, 0, 123456, UTC)
    exact = Decimal("1234567890123456789.123456789")
    rows = [
        (
            "007",
            2**63 - 1,
            0.1 + 0.2,
            exact,
            True,
            date(2024, 2, 29),
            repeated_hour,
            datetime.fromisoformat("2024-03-10 02:30"),
        ),
        ("", -(2**63), float("nan"), Decimal("1e-9"), False, date(1, 1, 1), None, None),
        (' "é\n😀\\ ', 0, -0.0, Decimal(0), None, None, None, None),
        *((None, None, f, None, None, None, None, None) for f in (None, 1e300, 5e-324, 2.0, float("-inf"))),
    ]
    # More partitions than rows, so that one is empty.
    frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, len(rows) + 1), schema)
    result = run(frame, write_job(tmp_path, "dst = src;"))
    assert result.rows.schema == frame.schema
    assert repr(result.rows.collect()) == repr(frame.collect())
    assert result.rejects.columns == [*frame.columns, "_error"]


def test_a_column_gets_one_exact_type_or_an_error(spark: SparkSession, tmp_path: Path) -> None:
    frame, now = spark.range(0, 2, numPartitions=2), datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
    script = "dst.n = if src.id == 0 { 7 } else { 0.125.round(3) }; dst.at = now(); if src.id > 5 { dst.rare = 1; }"
    rows = run(frame, write_job(tmp_path, script), now=now).rows
    assert rows.schema.simpleString() == "struct<n:decimal(38,3),at:timestamp_ntz,rare:bigint>"
    assert rows.collect() == [(Decimal(n), now.replace(tzinfo=None), None) for n in ("7", "0.125")]
    with pytest.raises(RowpumpError, match="int and text values of column `n`"):
        run(frame, write_job(tmp_path, 'dst.n = if src.id == 0 { 7 } else { "seven" };'))


def test_the_limit_on_rejects_counts_all_partitions(spark: SparkSession, tmp_path: Path) -> None:
    frame, script = spark.range(0, 10, numPartitions=2), 'if src.id % 5 == 0 { reject("fifth"); } dst = src;'
    for errors, allowed in [("", 0), ("errors.max = 1", 1), ('errors.max = "19%"', 1)]:
        with pytest.raises(RowpumpError, match=f"2 rows were rejected, and the job allows {allowed}.*fifth"):
            run(frame, write_job(tmp_path, script, errors))
    assert run(frame, write_job(tmp_path, script, 'errors.max = "20%"')).rejects.count() == 2


def test_abort_fails_the_run(spark: SparkSession, tmp_path: Path) -> None:
    with pytest.raises(Exception, match="out of balance"):
        run(spark.range(0, 1, numPartitions=1), write_job(tmp_path, 'dst = src; abort("out of balance");'))


@pytest.mark.parametrize(
    ("script", "more", "reason"),
    [
        ("state.n += 1; dst.n = state.n;", "state.n = 0", "it changes state"),
        ("dst = src;", 'destination = { database = "out.db", table = "t" }', "it writes a table"),
        ("dst.id = src.idd;", "", "did you mean `id`"),
    ],
)
def test_the_binary_says_why_a_job_is_refused(
    spark: SparkSession, tmp_path: Path, script: str, more: str, reason: str
) -> None:
    with pytest.raises(RowpumpError, match=reason):
        run(spark.range(1), write_job(tmp_path, script, more))
