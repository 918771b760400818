#!/usr/bin/env python3
"""Time the staged path on the race's enrich, beside the sqlite3 shell: staged.py ROWPUMP FOLDER

FOLDER is a `large` folder that race.py has run in, such as target/race/2000000-rows-seed-1/large.
The shell imports the file and runs the hand-written query. All must give the same rows.
"""

import csv
import os
import statistics
import subprocess
import sys
import time
from itertools import zip_longest
from pathlib import Path

ROUNDS = 5
QUERY = """
SELECT order_id, order_date, coalesce(name, '(nobody)') AS customer, coalesce(segment, 'other') AS segment,
       region, category,
       iif(qty >= 10 AND segment = 'trade', price_cents * qty * 9 / 10, price_cents * qty) AS cents, note
FROM stage
LEFT JOIN products USING (sku)
LEFT JOIN customers ON id = customer_id
LEFT JOIN countries ON code = upper(country)
WHERE qty <> 0
ORDER BY stage.rowid
"""
SHELL = f"""
CREATE TEMP TABLE stage(order_id, customer_id INTEGER, sku, qty INTEGER, order_date, country, currency, note);
.import --csv --skip 1 --schema temp orders.csv stage
.mode csv
.headers on
.output out.csv
{QUERY};
"""


def same_rows(first: Path, second: Path) -> bool:
    with first.open(newline="") as one, second.open(newline="") as other:
        return all(a == b for a, b in zip_longest(csv.reader(one), csv.reader(other)))


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    os.chdir(sys.argv[2])
    Path("by-hand.toml").write_text(f'{Path("enrich.toml").read_text()}\n[staged]\nsql = """{QUERY}"""\n')
    Path("shell.sql").write_text(SHELL)
    commands = {
        "row by row": [binary, "run", "enrich.toml", "--quiet"],
        "staged, hand-written": [binary, "run", "by-hand.toml", "--quiet", "--mode", "staged"],
        "staged, derived": [binary, "run", "enrich.toml", "--quiet", "--mode", "staged"],
        "sqlite3 shell": ["sqlite3", "-bail", "-readonly", "../reference.db", ".read shell.sql"],
    }
    out, expected = Path("out.csv"), Path("out-expected.csv")
    subprocess.run([*commands["row by row"], "--destination", expected], check=True)
    times: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(ROUNDS):
        for name, command in commands.items():
            out.unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(command, check=True)
            times[name].append(time.perf_counter() - start)
            if turn == 0 and not same_rows(out, expected):
                sys.exit(f"{name}: the rows differ")
    for name, seconds in times.items():
        print(f"{name:22} {statistics.median(seconds):5.2f} s")


if __name__ == "__main__":
    main()
