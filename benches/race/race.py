#!/usr/bin/env python3
"""Race rowpump against DuckDB and Polars, and print the medians as a Markdown table.

    cargo build --release --bins --examples
    pip install -r benches/race/requirements.txt
    benches/race/race.py [JOB...]

Each job in jobs/ runs on a small source and on a large one, against the same reference tables.
The contenders take turns. "CLI" is the whole rowpump process; "Library" is Job::load and Job::run,
as examples/run_job.rs times them. The race fails if any contender's rows differ from rowpump's,
or if rowpump interpreted a row. Peak memory comes from GNU time, which must be installed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import polars as pl
from adbc_driver_sqlite import dbapi as adbc
from generate import generate
from peers import peers_of, timed

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target"
JOBS = sorted(path.stem for path in (HERE / "jobs").glob("*.toml"))
PEERS = ["DuckDB", "Polars", "sqlite3"]
HEADER = ["Job", "Rows", "CLI", "Library", *PEERS, "Fastest peer ÷ CLI", "Peak memory"]
DONE_WITH_REJECTS = 3


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, DONE_WITH_REJECTS):
        sys.exit(f"{done.stderr}{command[0]} exited with {done.returncode}")
    return done.stdout


def remove_outputs() -> None:
    for path in Path().glob("out[.-]*"):
        path.unlink()


def row_hashes(out: Path) -> pl.Series:
    """A hash of each row and the columns' names. How a value is quoted makes no difference."""
    if out.suffix == ".db":
        with adbc.connect(str(out)) as db:
            names = pl.read_database("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1", db)
            tables = [pl.read_database(f"SELECT * FROM {name}", db).lazy() for name in names["name"]]
    elif out.suffix == ".gz":
        tables = [pl.scan_ndjson(out)]
    else:
        tables = [pl.scan_csv(out, infer_schema=False).fill_null("")]
    hashes = (rows.select(row=pl.struct(pl.all()).hash(header_seed(rows))) for rows in tables)
    return pl.concat(hashes).collect().to_series()


def header_seed(rows: pl.LazyFrame) -> int:
    return abs(hash(tuple(rows.collect_schema())))


def check_rows(job: str, name: str, found: pl.Series, expected: pl.Series) -> None:
    if name == "DuckDB":
        found, expected = found.sort(), expected.sort()
    if not found.equals(expected):
        sys.exit(f"{job}: the rows of {name} differ from rowpump's, in {Path.cwd()}")


def race(job: str, build: Path, rounds: int) -> list[str]:
    """Runs a job in the current folder, and gives its row of the table."""
    command: list[str | Path] = [build / "rowpump", "run", f"{job}.toml"]
    remove_outputs()
    call("time", "--quiet", "--format=%M", "--output=memory.txt", *command, "--report", "report.json")
    megabytes = int(Path("memory.txt").read_text()) / 1024
    counts = json.loads(Path("report.json").read_text())["rows"]
    if counts["interpreted"]:
        sys.exit(f"{job}: {counts['interpreted']} rows were interpreted")
    (out,) = Path().glob("out.*")
    expected = row_hashes(out)

    contenders: dict[str, Callable[[], float]] = {
        "CLI": lambda: timed(lambda: call(*command)),
        "Library": lambda: float(call(build / "examples" / "run_job", f"{job}.toml")),
        **peers_of(job, out),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, run in contenders.items():
            remove_outputs()
            times[name].append(run())
            if turn == 0 and name != "CLI":
                check_rows(job, name, row_hashes(out), expected)
    remove_outputs()

    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    fastest = min((median[name] for name in PEERS if name in median), default=None)
    return [
        job,
        f"{counts['read']:,}",
        *(f"{median[name] * 1000:,.1f} ms" if name in median else "" for name in ["CLI", "Library", *PEERS]),
        f"{fastest / median['CLI']:.2f}" if fastest else "",
        f"{megabytes:.0f} MiB",
    ]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--rows", type=int, default=2_000_000, help="of most large sources (%(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the data (%(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender (%(default)s)")
    parser.add_argument("--size", choices=["small", "large"], help="run only this size")
    parser.add_argument("--build", type=Path, default=TARGET / "release", help="the folder that has rowpump")
    args = parser.parse_args()
    if unknown := [job for job in args.jobs if job not in JOBS]:
        parser.error(f"no such job: {', '.join(unknown)}")
    if args.rows < 40 or args.rounds < 1:
        parser.error("--rows must be at least 40, and --rounds at least 1")
    build = args.build.resolve()
    if not (build / "rowpump").exists() or not (build / "examples" / "run_job").exists():
        parser.error("first run: cargo build --release --bins --examples")

    data = TARGET / "race" / f"{args.rows}-rows-seed-{args.seed}"
    if not data.exists():
        print(f"writing {data}", file=sys.stderr)
        generate(data, args.rows, args.seed)
        # Otherwise the kernel would write the data out during the first jobs.
        os.sync()
    print_row(HEADER)
    print_row(["---", *["--:"] * (len(HEADER) - 1)])
    for size in [args.size] if args.size else ["small", "large"]:
        shutil.copytree(HERE / "jobs", data / size, dirs_exist_ok=True)
        os.chdir(data / size)
        for job in args.jobs or JOBS:
            print_row(race(job, build, args.rounds))


if __name__ == "__main__":
    main()
