#!/usr/bin/env python3
"""Time an upsert and a dimension load beside the sqlite3 shell: tables.py ROWPUMP [WORKLOAD...]

The shell imports the same file into a temporary table and applies it with set-based SQL. Both start
from a copy of one database, take turns, and must leave the same rows.
"""

import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 3
COLUMNS = "id TEXT, name TEXT, city TEXT, email TEXT, score INTEGER"
IMPORT = f"""
PRAGMA cache_size = -256000;
PRAGMA temp_store = MEMORY;
BEGIN;
CREATE TEMP TABLE s({COLUMNS}, day TEXT);
.import --csv --skip 1 --schema temp in.csv s
"""
VALUES = "(name, city, email, score) = (s.name, s.city, s.email, s.score)"
DIFFERS = "(t.name, t.city, t.email, t.score) IS NOT (s.name, s.city, s.email, s.score)"

UPSERT_JOB = 'mode = "upsert"\ncolumns = ["id", "name", "city", "email", "score"]'
UPSERT_ON_CONFLICT = f"""
INSERT INTO t SELECT id, name, city, email, score FROM s WHERE true
ON CONFLICT (id) DO UPDATE SET {VALUES.replace("s.", "excluded.")} WHERE {DIFFERS.replace("s.", "excluded.")};
"""
DIMENSION_JOB = 'mode = "dimension"\neffective = "day"\nversioned = ["city"]\noverwrite = ["email"]'
DIMENSION_SQL = f"""
CREATE TEMP TABLE c AS
SELECT s.*, t.sk, t.version, t.city IS NOT s.city AS moved, t.email IS NOT s.email AS mailed
FROM s LEFT JOIN t ON t.id = s.id AND t.valid_to = '9999-12-31' WHERE {DIFFERS};
UPDATE t SET email = c.email FROM c WHERE c.mailed AND t.id = c.id;
UPDATE t SET name = c.name, score = c.score FROM c WHERE NOT c.moved AND t.sk = c.sk;
UPDATE t SET valid_to = c.day FROM c WHERE c.moved AND t.sk = c.sk;
INSERT INTO t SELECT NULL, id, name, city, email, score, coalesce(version, 0) + 1, day, '9999-12-31'
FROM c WHERE moved ORDER BY rowid;
"""


@dataclass(frozen=True)
class Workload:
    rows: int
    changed: float
    new: float
    dimension: bool = False
    indexed: bool = True
    shuffled: bool = True


WORKLOADS = {
    "upsert": Workload(1_000_000, changed=0.1, new=0.1),
    "upsert-no-index": Workload(1_000_000, changed=0.1, new=0.1, indexed=False),
    "upsert-all-changed": Workload(1_000_000, changed=0.5, new=0.5),
    "upsert-sorted": Workload(1_000_000, changed=0.1, new=0.1, shuffled=False),
    "dimension": Workload(500_000, changed=0.04, new=0.01, dimension=True),
    "dimension-no-index": Workload(500_000, changed=0.04, new=0.01, dimension=True, indexed=False),
    "dimension-sorted": Workload(500_000, changed=0.04, new=0.01, dimension=True, shuffled=False),
}


def lay_out(work: Workload, folder: Path) -> None:
    """Writes start.db, in.csv, job.toml and shell.sql."""
    chance = random.Random(1)
    old, lines = [], []
    for n in range(work.rows):
        row = [
            f"C{n:07}",
            f"Customer {n}",
            f"City {chance.randrange(500)}",
            f"user{n}@example.org",
            str(n % 1000),
        ]
        fate = chance.random()
        if fate >= work.new:
            old.append(tuple(row))
        if fate >= 1 - work.changed:
            row[chance.choice([1, 2, 2, 3])] += "x"
        lines.append(",".join(row) + ",2024-06-01\n")
    if work.shuffled:
        chance.shuffle(lines)
    (folder / "in.csv").write_text("id,name,city,email,score,day\n" + "".join(lines))

    index = f"CREATE UNIQUE INDEX by_key ON t({'id, valid_from' if work.dimension else 'id'});"
    with closing(sqlite3.connect(folder / "start.db")) as db, db:
        if work.dimension:
            db.execute(
                f"CREATE TABLE t(sk INTEGER PRIMARY KEY, {COLUMNS}, version INT, valid_from TEXT, valid_to TEXT)"
            )
            db.executemany("INSERT INTO t VALUES (NULL, ?, ?, ?, ?, ?, 1, '2024-01-01', '9999-12-31')", old)
        else:
            db.execute(f"CREATE TABLE t({COLUMNS})")
            db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", old)
        if work.indexed:
            db.execute(index)

    keys, sql = (DIMENSION_JOB, DIMENSION_SQL) if work.dimension else (UPSERT_JOB, UPSERT_ON_CONFLICT)
    source = '[source]\npath = "in.csv"\ntypes = { score = "int", day = "date" }'
    destination = '[destination]\ndatabase = "rowpump.db"\ntable = "t"\nkey = ["id"]'
    (folder / "job.toml").write_text(f"{source}\n{destination}\n{keys}\n")
    # With no index, the shell does best to build one for the load.
    sql = sql if work.indexed else f"{index}{sql}DROP INDEX by_key;"
    (folder / "shell.sql").write_text(f"{IMPORT}{sql}COMMIT;\n")


def seconds(command: list[str], database: Path) -> float:
    shutil.copyfile(database.with_name("start.db"), database)
    subprocess.run(["sync", database], check=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=database.parent, check=True, capture_output=True)
    return time.perf_counter() - start


def same_rows(folder: Path) -> bool:
    with (
        closing(sqlite3.connect(folder / "rowpump.db")) as ours,
        closing(sqlite3.connect(folder / "shell.db")) as theirs,
    ):
        rows = (db.execute("SELECT * FROM t ORDER BY rowid") for db in (ours, theirs))
        return all(one == other for one, other in zip(*rows, strict=True))


def main() -> None:
    binary, *names = sys.argv[1:]
    commands = {
        "rowpump.db": [str(Path(binary).resolve()), "run", "job.toml"],
        "shell.db": ["sqlite3", "-bail", "shell.db", ".read shell.sql"],
    }
    for name in names or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            lay_out(WORKLOADS[name], folder)
            rounds = [
                [seconds(command, folder / db) for db, command in commands.items()] for _ in range(ROUNDS)
            ]
            if not same_rows(folder):
                sys.exit(f"{name}: the two tables differ")
        ours, theirs = map(statistics.median, zip(*rounds))
        print(
            f"{name:20} rowpump {ours:5.2f} s   sqlite3 {theirs:5.2f} s   {theirs / ours:4.1f} times as fast",
            flush=True,
        )


if __name__ == "__main__":
    main()
