#!/usr/bin/env python3
"""Time every cache mode across table size, distinct keys and skew.

Usage: caches.py ROWPUMP FOLDER [WORD]

The data is generated in FOLDER (about 500 MB) and kept for the next time. With WORD, only the
points whose name holds it are run. The output is the rows of the tables in docs/choosing.md.
"""

import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 9
MODES = ["none", "partial", "full", "auto"]
STATEMENTS = {
    "integer": "SELECT name FROM by_id WHERE id = ?",
    "text": "SELECT name FROM by_code WHERE code = ?",
    "as-of": "SELECT name FROM history WHERE since <= ? ORDER BY since DESC LIMIT 1",
}


@dataclass(frozen=True)
class Point:
    """A job of one lookup: its kind of key, and how the source's keys are drawn."""

    kind: str
    table_rows: int
    source_rows: int
    keys: int
    skewed: bool = False

    def __str__(self) -> str:
        spread = "skewed" if self.skewed else "even"
        return f"{self.kind} | {self.table_rows:,} | {self.source_rows:,} | {self.keys:,} {spread}"


POINTS = [
    Point("integer", 1_000, 1_000_000, 1_000),
    Point("integer", 100_000, 1_000_000, 100),
    Point("integer", 100_000, 1_000_000, 100_000),
    Point("integer", 100_000, 1_000_000, 100_000, skewed=True),
    Point("integer", 100_000, 10_000, 100_000),
    Point("integer", 1_000_000, 1_000_000, 1_000),
    Point("integer", 1_000_000, 1_000_000, 50_000),
    Point("integer", 1_000_000, 1_000_000, 1_000_000),
    Point("integer", 1_000_000, 1_000_000, 1_000_000, skewed=True),
    Point("integer", 5_000_000, 50_000, 5_000_000),
    Point("integer", 5_000_000, 1_000_000, 200_000),
    Point("integer", 5_000_000, 1_000_000, 5_000_000),
    Point("integer", 5_000_000, 1_000_000, 5_000_000, skewed=True),
    Point("text", 100_000, 1_000_000, 100_000),
    Point("text", 1_000_000, 50_000, 1_000_000),
    Point("text", 1_000_000, 1_000_000, 1_000_000),
    Point("text", 1_000_000, 1_000_000, 1_000_000, skewed=True),
    Point("as-of", 1_000, 1_000_000, 1_000_000),
    Point("as-of", 1_000_000, 50_000, 1_000_000),
]
FILE_POINTS = [
    Point("integer", 100_000, 1_000_000, 100_000),
    Point("integer", 5_000_000, 1_000_000, 5_000_000),
    Point("integer", 5_000_000, 50_000, 5_000_000),
    Point("text", 1_000_000, 1_000_000, 1_000_000),
    Point("as-of", 1_000_000, 1_000_000, 1_000_000),
]


def database(folder: Path, point: Point) -> Path:
    """The point's reference table, built if it is missing."""
    path = folder / f"{point.kind}-{point.table_rows}.db"
    table, column, key = {
        "integer": ("by_id", "id INTEGER", "i"),
        "text": ("by_code", "code TEXT", "printf('C%08d', i)"),
        "as-of": ("history", "since INT", "i * 1000"),
    }[point.kind]
    if not path.exists():
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"""
                CREATE TABLE {table}({column} PRIMARY KEY, name TEXT);
                WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {point.table_rows})
                INSERT INTO {table} SELECT {key}, 'name ' || i FROM n""")
    return path


def source(folder: Path, point: Point) -> Path:
    """The point's source file. Under skew, the key of rank r has a weight of about 1 / r."""
    path = folder / f"{'-'.join(map(str, vars(point).values()))}.csv"
    if not path.exists():
        rng = random.Random(1)
        span = point.table_rows * (1000 if point.kind == "as-of" else 1)
        keys = rng.sample(range(span), point.keys)
        pattern = "{},C{:08}\n" if point.kind == "text" else "{},{}\n"
        with path.open("w") as file:
            file.write("line,key\n")
            for line in range(point.source_rows):
                rank = int(point.keys ** rng.random()) - 1 if point.skewed else rng.randrange(point.keys)
                file.write(pattern.format(line, keys[rank]))
    return path


def write_job(folder: Path, point: Point, name: str = "job", extra: str = "") -> Path:
    (folder / "row.rhai").write_text('dst.line = src.line; dst.name = lookup("name", src.key);\n')
    job = folder / f"{name}.toml"
    job.write_text(f"""
        script = "row.rhai"
        database = "{database(folder, point).name}"
        source.path = "{source(folder, point).name}"
        source.types.key = "{"text" if point.kind == "text" else "int"}"
        lookups.name.sql = "{STATEMENTS[point.kind]}"
        {extra}""")
    return job


def milliseconds(binary: str, variants: list[tuple[Path, str]]) -> list[float]:
    """The best time for each job and cache mode. They take turns, because a machine's speed drifts."""

    def run(job: Path, mode: str) -> float:
        start = time.perf_counter()
        command = [binary, "run", str(job), "--cache", mode]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return 1000 * (time.perf_counter() - start)

    rounds = [[run(job, mode) for job, mode in variants] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    binary, folder, word = sys.argv[1], Path(sys.argv[2]), "".join(sys.argv[3:])
    folder.mkdir(parents=True, exist_ok=True)
    for point in (point for point in POINTS if word in f"modes {point}"):
        times = milliseconds(binary, [(write_job(folder, point), mode) for mode in MODES])
        cells = " | ".join(f"{each:.0f}" for each in times)
        print(f"| {point} | {cells} | {times[-1] / min(times[:-1]):.2f} |", flush=True)
    for point in (point for point in FILE_POINTS if word in f"file {point}"):
        plain = write_job(folder, point)
        with_file = write_job(folder, point, "with-file", 'lookups.name.cache_file = "name.cache"')
        times = milliseconds(binary, [(plain, "auto"), (plain, "full"), (with_file, "full")])
        cells = " | ".join(f"{each:.0f}" for each in times)
        print(f"| {point} | {cells} | {(folder / 'name.cache').stat().st_size / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
