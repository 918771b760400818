"""The jobs for DuckDB. It may write its rows in any order, and passes columns through as text."""

from pathlib import Path

# Joins run as written, with the right side hashed: the optimiser misjudges the length of a CSV file.
SETTINGS = """
    SET disabled_optimizers = 'join_order, build_side_probe_side';
    SET asof_loop_join_threshold = 0;
    SET preserve_insertion_order = false;
    SET enable_progress_bar = false"""
INTS = ["customer_id", "account_id", "qty", "card", "correct", "wrong", "level", "item"]
TYPES = dict.fromkeys(INTS, "BIGINT")
TYPES |= {"price": "DECIMAL(7, 2)", "discount": "DECIMAL(4, 2)", "terms": "INT", "paid": "DATE"}


def view(path: Path) -> str:
    """Names a CSV file and states its columns, so that no time goes to detecting them."""
    with path.open(encoding="utf-8") as file:
        columns = {name: TYPES.get(name, "TEXT") for name in file.readline().strip().split(",")}
    # The parallel reader fails on the large file whose fields have several lines.
    parallel = path.stem != "tickets"
    options = f"auto_detect = false, header = true, parallel = {parallel}, columns = {columns}"
    return f"CREATE TEMP VIEW {path.stem} AS FROM read_csv('{path}', {options})"


LUHN = " + ".join(
    f"(card // {10**n} % 10 * 2 + (card // {10**n} % 10) // 5) % 10" if n % 2 else f"card // {10**n} % 10"
    for n in range(16)
)

QUERIES = {
    "enrich": """
        SELECT order_id, order_date, coalesce(name, '(nobody)') AS customer,
               coalesce(segment, 'other') AS segment, region, category,
               if(qty >= 10 AND segment = 'trade', price_cents * qty * 9 // 10, price_cents * qty) AS cents, note
        FROM orders
        JOIN products USING (sku)
        LEFT JOIN customers ON id = customer_id
        LEFT JOIN countries ON code = upper(country)
        WHERE qty <> 0""",
    # A rate for each day makes this a hash join, which is quicker than ASOF JOIN.
    "asof": """
        WITH spans AS (
            SELECT currency, rate_ppm, valid_from::DATE AS first,
                   lead(first, 1, first + 366) OVER (PARTITION BY currency ORDER BY valid_from) AS next
            FROM rates),
        daily AS (
            SELECT currency, rate_ppm, unnest(range(first, next, INTERVAL 1 DAY))::DATE::TEXT AS order_date FROM spans)
        SELECT order_id, order_date, currency, rate_ppm * qty AS value_ppm
        FROM orders LEFT JOIN daily USING (currency, order_date)""",
    "cleanse": f"""
        SELECT contact_id, split_part(name, ', ', 2) AS given, upper(split_part(name, ', ', 1)) AS family,
               lower(trim(email)) AS email, if(strlen(number) = 10, '+1' || number, NULL) AS phone,
               ({LUHN}) % 10 = 0 AS card_ok
        FROM (SELECT *, regexp_replace(phone, '\\D+', '', 'g') AS number FROM contacts)""",
    "sparse": """
        SELECT event_id, owner, tier FROM accounts JOIN events ON id = account_id""",
    "wide": """
        SELECT * REPLACE (upper(surname) AS surname), correct * 4 - wrong AS score
        FROM survey""",
    "quoted": """
        SELECT ticket_id, author, parts[1] AS subject, len(parts) AS lines,
               contains(lower(body), 'refund') AS refund, body
        FROM (SELECT *, string_split(body, chr(10)) AS parts FROM tickets)""",
    "money": """
        SELECT invoice_id, strftime(day, '%Y-%m') AS period,
               round(qty::DECIMAL(4, 0) * price * (1 - discount), 2) AS net, round(net * 0.19, 2) AS tax, net + tax AS gross,
               day + terms AS due, if(paid < due, 0, paid - due) AS days_late
        FROM (SELECT *, strptime(issued, '%d/%m/%Y')::DATE AS day
              FROM invoices)""",
    "regex": r"""
        SELECT request_id, p.address, p.method, regexp_replace(p.path, '/\d+', '/:id', 'g') AS route,
               p.status, p.millis, regexp_matches(agent, '(?i)bot|crawler|spider') AS robot
        FROM (SELECT *, regexp_extract(line, '^(\S+) ([A-Z]+) (\S+) (\d{3}) (\d+)ms$',
                                       ['address', 'method', 'path', 'status', 'millis']) AS p
              FROM requests)
        WHERE p.status <> ''""",
    "jsonl": """
        SELECT id, kind, visitor.name, upper(visitor.country) AS country, page, millis > 3000 AS slow,
               'mobile' IN tags AS mobile, tags
        FROM read_ndjson('clicks.jsonl.gz', columns = {id: 'BIGINT', kind: 'TEXT', page: 'TEXT', tags: 'TEXT[]',
                                                       millis: 'BIGINT', visitor: 'STRUCT(name TEXT, country TEXT)'})
        WHERE kind <> 'ping'""",
    "thrash": """
        SELECT reading_id, site, level - bias AS level
        FROM readings JOIN devices USING (serial)""",
    "history": """
        SELECT sale_id, day, qty * cents AS cents
        FROM sales ASOF JOIN prices ON sales.item = prices.item AND day >= since""",
    "emails": """
        SELECT login_id, name, coalesce(plan, 'guest') AS plan
        FROM logins LEFT JOIN members ON members.email = lower(trim(logins.email))""",
    "explode": """
        SELECT basket_id, customer_id, line, split_part(item, ':', 1) AS sku, split_part(item, ':', 2)::INT AS qty
        FROM (SELECT basket_id, customer_id, unnest(list) AS item, generate_subscripts(list, 1) AS line
              FROM (SELECT *, string_split(items, ';') AS list FROM baskets))""",
}
