"""The jobs for Polars. It keeps the source's order, and passes columns through as text."""

from collections.abc import Callable
from decimal import Decimal

import polars as pl
from adbc_driver_sqlite import dbapi as adbc
from polars import col


def csv(name: str, **types: pl.DataType | type[pl.DataType]) -> pl.LazyFrame:
    return pl.scan_csv(f"{name}.csv", infer_schema=False, schema_overrides=types)


def table(name: str) -> pl.LazyFrame:
    return pl.scan_parquet(f"../{name}.parquet")


def look_up(rows: pl.LazyFrame, name: str, value: str | pl.Expr, key: str) -> pl.LazyFrame:
    return rows.join(table(name), left_on=value, right_on=key, how="left", maintain_order="left")


def enrich() -> pl.LazyFrame:
    rows = csv("orders", customer_id=pl.Int64, qty=pl.Int64).filter(col.qty != 0)
    rows = look_up(rows, "products", "sku", "sku")
    rows = look_up(rows, "customers", "customer_id", "id")
    rows = look_up(rows, "countries", col.country.str.to_uppercase(), "code")
    cents = col.price_cents * col.qty
    return rows.select(
        "order_id",
        "order_date",
        col("name").fill_null("(nobody)").alias("customer"),
        col.segment.fill_null("other"),
        "region",
        "category",
        pl.when(col.qty >= 10, col.segment == "trade").then(cents * 9 // 10).otherwise(cents).alias("cents"),
        "note",
    )


def asof() -> pl.LazyFrame:
    """A rate for each day makes this a hash join, which needs no sorted source."""
    first = col.valid_from.str.to_date("%Y-%m-%d")
    end = first.shift(-1).over("currency").fill_null(first + pl.duration(days=366))
    days = pl.date_ranges(first, end, closed="left")
    daily = table("rates").with_columns(order_date=days).explode("order_date").cast({"order_date": pl.String})
    rows = csv("orders", qty=pl.Int64).join(daily, ["currency", "order_date"], "left", maintain_order="left")
    return rows.select("order_id", "order_date", "currency", value_ppm=col.rate_ppm * col.qty)


def cleanse() -> pl.LazyFrame:
    digits = [(col.card // 10**n % 10).cast(pl.UInt8) for n in range(16)]
    luhn = pl.sum_horizontal(d * 2 + d // 5 if n % 2 else d for n, d in enumerate(digits))
    rows = csv("contacts", card=pl.Int64).with_columns(
        col("name").str.split_exact(", ", 1), col.phone.str.replace_all("[^0-9]+", "")
    )
    return rows.select(
        "contact_id",
        given=col("name").struct[1],
        family=col("name").struct[0].str.to_uppercase(),
        email=col.email.str.strip_chars().str.to_lowercase(),
        phone=pl.when(col.phone.str.len_bytes() == 10).then("+1" + col.phone),
        card_ok=luhn % 10 == 0,
    )


def sparse() -> pl.LazyFrame:
    """Filtering the table first is quicker than joining all of it."""
    events = csv("events", account_id=pl.Int64).collect()
    wanted = (
        table("accounts").filter(col.id.is_in(events["account_id"].implode())).rename({"id": "account_id"})
    )
    return events.lazy().join(wanted, "account_id", "left", maintain_order="left").drop("account_id")


def wide() -> pl.LazyFrame:
    rows = csv("survey", correct=pl.Int64, wrong=pl.Int64)
    return rows.with_columns(col.surname.str.to_uppercase(), score=col.correct * 4 - col.wrong)


def quoted() -> pl.LazyFrame:
    return csv("tickets").select(
        "ticket_id",
        "author",
        subject=col.body.str.splitn("\n", 2).struct[0],
        lines=col.body.str.count_matches("\n", literal=True) + 1,
        refund=col.body.str.contains("(?i)refund"),
        body="body",
    )


def money() -> pl.LazyFrame:
    def cents(amount: pl.Expr) -> pl.Expr:
        return amount.round(2, mode="half_away_from_zero")

    # A product has the scale of its factors, so these need room for four places.
    exact = pl.Decimal(18, 4)
    rows = csv("invoices", qty=pl.Int64, price=exact, discount=exact, terms=pl.Int64, paid=pl.Date)
    rows = rows.with_columns(
        col.issued.str.to_date("%d/%m/%Y"), net=cents(col.qty * col.price * (1 - col.discount))
    )
    rows = rows.with_columns(tax=cents(col.net * Decimal("0.19")), due=col.issued + pl.duration(days="terms"))
    return rows.select(
        "invoice_id",
        col.issued.dt.strftime("%Y-%m").alias("period"),
        col("net", "tax").cast(pl.Decimal(18, 2)),
        (col.net + col.tax).cast(pl.Decimal(18, 2)).alias("gross"),
        "due",
        days_late=(col.paid - col.due).dt.total_days().clip(0),
    )


def regex() -> pl.LazyFrame:
    pattern = r"^(?<address>\S+) (?<method>[A-Z]+) (?<route>\S+) (?<status>\d{3}) (?<millis>\d+)ms$"
    robot = col.agent.str.contains("(?i)bot|crawler|spider")
    rows = (
        csv("requests").select("request_id", col.line.str.extract_groups(pattern), robot=robot).unnest("line")
    )
    return rows.drop_nulls("status").with_columns(col.route.str.replace_all(r"/\d+", "/:id"))


def jsonl() -> pl.LazyFrame:
    visitor = pl.Struct({"name": pl.String, "country": pl.String})
    text, number = pl.String(), pl.Int64()
    schema = pl.Schema(
        {
            "id": number,
            "kind": text,
            "visitor": visitor,
            "page": text,
            "millis": number,
            "tags": pl.List(text),
        }
    )
    rows = pl.scan_ndjson("clicks.jsonl.gz", schema=schema).filter(col.kind != "ping").unnest("visitor")
    return rows.select(
        "id",
        "kind",
        "name",
        col.country.str.to_uppercase(),
        "page",
        slow=col.millis > 3000,
        mobile=col.tags.list.contains("mobile"),
        tags="tags",
    )


def thrash() -> pl.LazyFrame:
    rows = look_up(csv("readings", level=pl.Int64), "devices", "serial", "serial")
    return rows.select("reading_id", "site", col.level - col.bias)


def history() -> pl.LazyFrame:
    rows = csv("sales", item=pl.Int64, qty=pl.Int64, day=pl.Date).with_row_index().sort("day")
    prices = table("prices").with_columns(col.since.str.to_date("%Y-%m-%d")).sort("since")
    rows = rows.join_asof(prices, left_on="day", right_on="since", by="item", check_sortedness=False)
    return rows.sort("index").select("sale_id", "day", cents=col.qty * col.cents)


def emails() -> pl.LazyFrame:
    rows = csv("logins").with_columns(col.email.str.strip_chars().str.to_lowercase())
    return look_up(rows, "members", "email", "email").select("login_id", "name", col.plan.fill_null("guest"))


def explode() -> pl.LazyFrame:
    rows = csv("baskets").with_columns(col("items").str.split(";"))
    rows = rows.with_columns(line=pl.int_ranges(1, col("items").list.len() + 1)).explode("items", "line")
    parts = col("items").str.split_exact(":", 1).struct.rename_fields(["sku", "qty"])
    return rows.select("basket_id", "customer_id", "line", parts).unnest("items").cast({"qty": pl.Int64})


def load() -> dict[str, pl.DataFrame]:
    key = ["country", "currency"]
    rows = csv("orders", order_id=pl.Int64, qty=pl.Int64).select("order_id", "qty", "order_date", *key)
    orders = rows.with_columns(col.country.str.to_uppercase()).collect()
    markets = orders.select(key).unique(maintain_order=True).with_row_index("market_key", 1)
    sales = orders.join(markets, key, maintain_order="left")
    return {"markets": markets, "sales": sales.select("order_id", "market_key", "qty", "order_date")}


def sqlite() -> dict[str, pl.DataFrame]:
    query = "SELECT order_id, order_date, country, sku, qty, note FROM orders WHERE qty <> 0"
    with adbc.connect("shop.db") as shop:
        rows = look_up(pl.read_database(query, shop).lazy(), "products", "sku", "sku")
    cents = (col.qty * col.price_cents).alias("cents")
    sales = rows.select("order_id", "order_date", col.country.str.to_uppercase(), "category", cents, "note")
    return {"sales": sales.collect()}


FILE_JOBS = (enrich, asof, cleanse, sparse, wide, quoted, money, regex, jsonl, thrash, history, emails, explode)
TO_FILE: dict[str, Callable[[], pl.LazyFrame]] = {job.__name__: job for job in FILE_JOBS}
TO_TABLES = {"load": load, "sqlite": sqlite}
