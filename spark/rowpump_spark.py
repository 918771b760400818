"""Runs a stateless rowpump job on each partition of a PySpark DataFrame."""

import json
import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkFiles, StorageLevel, cloudpickle
from pyspark.sql import DataFrame, Row
from pyspark.sql import types as T

#: A row with the position of its output, which is REJECTS for a rejected source row.
Tagged = tuple[int, tuple[Any, ...]]
#: By output and column: each kind of value, with the most digits that it has before and after the point.
Seen = dict[tuple[int, int], dict[str, tuple[int, int]]]

# Tasks carry this module with them, so executors need not have it installed.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

REJECTS = -1
DECIMAL_DIGITS = 38
EXACT_DOUBLE_DIGITS = 15

INPUT_TYPES: dict[type[T.DataType], str] = {
    **dict.fromkeys([T.StringType, T.NullType], "text"),
    **dict.fromkeys([T.ByteType, T.ShortType, T.IntegerType, T.LongType], "int"),
    **dict.fromkeys([T.FloatType, T.DoubleType], "float"),
    **dict.fromkeys([T.TimestampType, T.TimestampNTZType], "datetime"),
    T.DecimalType: "decimal",
    T.BooleanType: "bool",
    T.DateType: "date",
}
OUTPUT_TYPES: dict[str, T.DataType] = {
    "text": T.StringType(),
    "int": T.LongType(),
    "float": T.DoubleType(),
    "bool": T.BooleanType(),
    "date": T.DateType(),
    "datetime": T.TimestampNTZType(),
    "blob": T.BinaryType(),
}
KINDS = {
    str: "text",
    int: "int",
    float: "float",
    Decimal: "decimal",
    bool: "bool",
    date: "date",
    datetime: "datetime",
    bytes: "blob",
}


class RowpumpError(Exception):
    """The job is wrong, cannot be split, or has failed."""


@dataclass(frozen=True)
class Result:
    """What a job wrote. The rows stay on the executors until `unpersist` is called."""

    rows: DataFrame
    #: The rejected source rows, each with its reason in `_error`.
    rejects: DataFrame
    #: The job's named outputs.
    outputs: dict[str, DataFrame]
    _tagged: RDD[Tagged]

    def unpersist(self) -> None:
        self._tagged.unpersist()


def run(
    frame: DataFrame,
    job: str | os.PathLike[str],
    *,
    params: Mapping[str, object] | None = None,
    now: datetime | None = None,
    binary: str | os.PathLike[str] = "rowpump",
) -> Result:
    """Runs `job` at once, with `frame` in place of its source."""
    program, job = shutil.which(binary), Path(job).absolute()
    if program is None:
        raise RowpumpError(f"cannot find {binary}: put it on the PATH, or pass binary=")
    program = os.path.abspath(program)
    now = now or datetime.now(UTC)
    arguments = [
        "partition",
        f"./{job.name}",
        f"--now={(now if now.tzinfo else now.replace(tzinfo=UTC)).isoformat()}",
        *(f"--column={_input_type(field)}={field.name}" for field in frame.schema),
        *(f"--param={name}={_param(value)}" for name, value in (params or {}).items()),
    ]
    described = subprocess.run(
        [program, *arguments, "--describe"],
        cwd=job.parent,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if described.returncode:
        raise RowpumpError(described.stderr.rstrip())
    plan = json.loads(described.stdout)
    archive, folder = _ship(frame, program, job.parent, plan["files"])
    environment = {name: os.environ.get(name) for name in plan["environment"]}
    task = _Task(archive, folder, arguments, environment, frame.schema)

    tagged = frame.rdd.mapPartitions(task.run).persist(StorageLevel.MEMORY_AND_DISK)
    try:
        surveys = tagged.mapPartitions(lambda rows: [_survey(rows)]).collect()
        _check_rejects(tagged, sum(survey[1] for survey in surveys), frame.count, plan["max_rejects"])
        seen = [survey[0] for survey in surveys]
        schemas = [_schema(*output, seen, frame.schema) for output in enumerate(plan["outputs"])]
    except BaseException:
        tagged.unpersist()
        raise

    def select(position: int, schema: T.StructType) -> DataFrame:
        rows = tagged.filter(lambda row: row[0] == position)
        fitted = rows.map(lambda row: tuple(map(_fit, row[1], schema)))
        return frame.sparkSession.createDataFrame(fitted, schema)

    rows, *named = (select(*output) for output in enumerate(schemas))
    rejects = select(REJECTS, T.StructType([*frame.schema, T.StructField("_error", T.StringType())]))
    return Result(
        rows, rejects, {spec["name"]: rows for spec, rows in zip(plan["outputs"][1:], named)}, tagged
    )


def _input_type(field: T.StructField) -> str:
    if type(field.dataType) not in INPUT_TYPES:
        raise RowpumpError(
            f"column `{field.name}` is {field.dataType.simpleString()}, which a source cannot hold: "
            "drop it, or make it text with to_json or hex"
        )
    return INPUT_TYPES[type(field.dataType)]


def _param(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool | list) else str(value)


def _ship(frame: DataFrame, program: str, home: Path, files: list[str]) -> tuple[str, str]:
    """Sends the binary and the job's files to the executors. Gives the archive, and the job's folder in it."""
    # An absolute path names a file that every machine has.
    relative = {os.path.normpath(home / file): home / file for file in files if not os.path.isabs(file)}
    for file in relative.values():
        log = Path(f"{file}-wal")
        if log.exists() and log.stat().st_size:
            raise RowpumpError(
                f"{log} has changes that a copy would lack: run PRAGMA wal_checkpoint(TRUNCATE)"
            )
    name = f"rowpump-{uuid.uuid4().hex}"
    # Executors fetch it for as long as the session lasts, and Spark removes this folder afterwards.
    archive = Path(SparkFiles.getRootDirectory(), f"{name}.zip")
    with zipfile.ZipFile(archive, "x", strict_timestamps=False) as bundle:
        bundle.write(program, "rowpump")
        for place, file in relative.items():
            bundle.write(file, f"files{place}")
    frame.sparkSession.sparkContext.addArchive(f"{archive.as_uri()}#{name}")
    return name, f"files{os.path.normpath(home)}"


@dataclass(frozen=True)
class _Task:
    """What an executor needs to run a partition."""

    archive: str
    folder: str
    arguments: list[str]
    environment: dict[str, str | None]
    schema: T.StructType

    def run(self, rows: Iterable[Row]) -> Iterator[Tagged]:
        root = Path(SparkFiles.get(self.archive))
        (root / "rowpump").chmod(0o755)
        environment = {**os.environ, **self.environment}
        keys = [json.dumps(name) + ":" for name in self.schema.names]
        with (
            tempfile.TemporaryFile() as lines,
            tempfile.TemporaryFile() as kept,
            tempfile.TemporaryFile() as log,
        ):
            for row in rows:
                values = tuple(map(_in_utc, row, self.schema))
                lines.write(
                    f"{{{','.join(key + _json(value) for key, value in zip(keys, values))}}}\n".encode()
                )
                pickle.dump(values, kept)
            lines.seek(0)
            kept.seek(0)
            with subprocess.Popen(
                [root / "rowpump", *self.arguments],
                cwd=root / self.folder,
                env={name: value for name, value in environment.items() if value is not None},
                stdin=lines,
                stdout=subprocess.PIPE,
                stderr=log,
            ) as process:
                for line in process.stdout or ():
                    source, answer = pickle.load(kept), json.loads(line)
                    if isinstance(answer, str):
                        yield REJECTS, (*source, answer)
                    else:
                        yield from ((output, tuple(map(_value, row))) for output, row in answer)
            log.seek(0)
            messages = log.read().decode(errors="replace")
            if process.returncode:
                raise RowpumpError(messages.rstrip() or f"rowpump ended with code {process.returncode}")
            print(messages, end="", file=sys.stderr)


def _in_utc(value: Any, field: T.StructField) -> Any:
    """PySpark gives a timestamp in the machine's zone."""
    is_instant = value is not None and isinstance(field.dataType, T.TimestampType)
    return value.astimezone(UTC).replace(tzinfo=None) if is_instant else value


def _json(value: Any) -> str:
    if isinstance(value, Decimal):
        return format(value, "f")
    # JSON has no NaN or infinity, and rowpump would read -0.0 as a decimal, which has no such sign.
    if isinstance(value, float) and (not math.isfinite(value) or repr(value) == "-0.0"):
        return f'"{value:.0f}"'
    return json.dumps(value, default=str)


def _datetime(text: str) -> datetime:
    if len(text.partition(".")[2]) > 6:
        raise RowpumpError(f"Spark cannot hold {text}, which is finer than a microsecond")
    return datetime.fromisoformat(text)


PARSERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "char": str,
    "int": int,
    "float": float,
    "decimal": Decimal,
    "bool": "true".__eq__,
    "date": date.fromisoformat,
    "datetime": _datetime,
    "blob": bytes.fromhex,
}


def _value(tagged: str | None) -> Any:
    if tagged is None:
        return None
    kind, _, text = tagged.partition(":")
    return PARSERS[kind](text)


def _survey(rows: Iterable[Tagged]) -> tuple[Seen, int]:
    """What a partition's columns hold, and its number of rejects."""
    seen: Seen = defaultdict(dict)
    rejected = 0
    for output, row in rows:
        rejected += output == REJECTS
        for column, value in enumerate(row):
            if value is not None and output != REJECTS:
                kind, kinds = KINDS[type(value)], seen[output, column]
                whole, scale = kinds.get(kind, (0, 0))
                if kind in ("int", "decimal"):
                    before, _, after = format(Decimal(value), "f").lstrip("-").partition(".")
                    whole, scale = max(whole, len(before)), max(scale, len(after))
                kinds[kind] = whole, scale
    return seen, rejected


def _check_rejects(
    tagged: RDD[Tagged], rejected: int, read: Callable[[], int], limit: dict[str, float]
) -> None:
    most = limit["percent"] * read() / 100 if "percent" in limit else limit.get("rows", math.inf)
    if rejected > most:
        first = tagged.filter(lambda row: row[0] == REJECTS).first()[1][-1]
        raise RowpumpError(
            f"{rejected} rows were rejected, and the job allows {math.floor(most)}; the first: {first}\n"
            "to get them back as `rejects`, give the job an [errors] section with a higher `max`, or with none"
        )


def _schema(position: int, output: dict[str, Any], seen: list[Seen], source: T.StructType) -> T.StructType:
    instants = {field.name for field in source if isinstance(field.dataType, T.TimestampType)}
    schema = T.StructType()
    for index, column in enumerate(output["columns"]):
        found = [item for part in seen for item in part.get((position, index), {}).items()]
        # With no value to go by, the script's own type decides.
        expected = column["kinds"][0] if len(column["kinds"]) == 1 else "text"
        spark_type = _output_type(column["name"], found or [(expected, (0, 0))])
        is_instant = spark_type == T.TimestampNTZType() and column["name"] in instants
        schema.add(column["name"], T.TimestampType() if is_instant else spark_type)
    return schema


def _output_type(name: str, found: list[tuple[str, tuple[int, int]]]) -> T.DataType:
    """The Spark type that holds every value exactly."""
    kinds = {kind for kind, _ in found}
    whole, scale = (max(digits) for digits in zip(*(digits for _, digits in found)))
    if kinds in ({"decimal"}, {"decimal", "int"}) and whole + scale <= DECIMAL_DIGITS:
        return T.DecimalType(DECIMAL_DIGITS, scale)
    if kinds == {"float", "int"} and whole <= EXACT_DOUBLE_DIGITS:
        return T.DoubleType()
    if len(kinds) == 1 and "decimal" not in kinds:
        return OUTPUT_TYPES.get(kinds.pop(), T.StringType())
    raise RowpumpError(
        f"no Spark type holds the {' and '.join(sorted(kinds))} values of column `{name}` exactly: "
        "convert or round them in the script"
    )


def _fit(value: Any, field: T.StructField) -> Any:
    """A value as PySpark wants it for its column."""
    match value, field.dataType:
        case int(), T.DecimalType():
            return Decimal(value)
        case int(), T.DoubleType():
            return float(value)
        case datetime(), T.TimestampType():
            return value.replace(tzinfo=UTC)
    return value
