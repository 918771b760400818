-- The race's data, as DuckDB views and table macros. generate.py sets the variables and writes the files.

-- A number below n that depends only on the row, the field's name and the seed.
CREATE MACRO draw(i, field, n) AS (hash(xor(hash(i), hash(field || getvariable('seed')))) % n::UBIGINT)::BIGINT;
CREATE MACRO pick(i, field, choices) AS choices[1 + draw(i, field, len(choices))];
CREATE MACRO numbers(n) AS TABLE FROM range(1, n + 1) t(i);
CREATE MACRO padded(n, width) AS lpad(n::TEXT, width, '0');

CREATE MACRO given_name(i) AS pick(i, 'given', ['Ada', 'Björn', 'Carl', 'Dina', 'Éloi', 'Farah', 'Gus',
    'Hana', 'Ivan', 'Jamal', 'Kiran', 'Lena', 'Mio', 'Nils', 'Oona', 'Pedro']);
CREATE MACRO family_name(i) AS pick(i, 'family', ['Amin', 'Brandt', 'Cruz', 'Dahl', 'Eze', 'Ferrari', 'Gómez',
    'Horvat', 'Ibsen', 'Jäger', 'Kato', 'Lemaître', 'Moss', 'Nowak']);
CREATE MACRO sku_of(n) AS 'SKU-' || padded(n, 5);
CREATE MACRO serial_of(n) AS 'DV' || padded(n * 37, 10);
CREATE MACRO email_of(n) AS 'member.' || n || '@mail' || n % 50 || '.example';
CREATE MACRO country_of(n) AS chr(65 + n::INT // 20) || chr(65 + n::INT % 20);
CREATE MACRO day_of(n) AS DATE '2023-01-01' + n::INT;
CREATE MACRO currencies() AS ['ARS', 'CAD', 'CHF', 'CZK', 'EGP', 'EUR', 'GBP', 'HUF', 'ILS', 'JPY', 'KES', 'KRW',
    'SGD', 'THB', 'TRY', 'USD'];
CREATE MACRO sentence(i, field) AS pick(i, field, [
    'The parcel arrived late, and the box was open.', 'Please call me before noon.',
    'The label says "this side up", but nobody read it.', 'I would like a REFUND, not a voucher.',
    'Thanks for the quick answer!', 'Café Zoë ordered 12, got 10, and paid for 14.',
    'Is the 27" model back in stock?', 'Nothing has changed since my last message.']);

-- Reference tables.

CREATE VIEW customers AS
SELECT i AS id, given_name(i) || ' ' || family_name(i) AS name,
       pick(i, 'segment', ['consumer', 'trade', 'web', 'reseller']) AS segment
FROM numbers(100_000);

CREATE VIEW products AS
SELECT sku_of(i) AS sku, 'category-' || draw(i, 'category', 40) AS category,
       100 + draw(i, 'price', 50_000) AS price_cents
FROM numbers(10_000);

CREATE VIEW countries AS
SELECT country_of(i - 1) AS code, pick(i, 'region', ['north', 'east', 'south', 'west']) AS region
FROM numbers(200);

CREATE VIEW rates AS
SELECT currencies()[1 + (i - 1) % 16] AS currency, day_of((i - 1) // 16 * 7)::TEXT AS valid_from,
       5_000 + draw(i, 'rate', 2_000_000) AS rate_ppm
FROM numbers(16 * 143);

CREATE VIEW accounts AS
SELECT i AS id, given_name(i) || ' ' || family_name(i) AS owner, draw(i, 'tier', 5) AS tier
FROM numbers(getvariable('rows') * 5 // 2);

CREATE VIEW devices AS
SELECT serial_of(i) AS serial, 'site-' || draw(i, 'site', 5_000) AS site, draw(i, 'bias', 50) AS bias
FROM numbers(getvariable('rows'));

CREATE VIEW prices AS
SELECT (i - 1) // 10 AS item, day_of((i - 1) % 10 * 90 + draw(i, 'since', 80))::TEXT AS since,
       100 + draw(i, 'cents', 10_000) AS cents
FROM numbers(500_000);

CREATE VIEW members AS
SELECT email_of(i) AS email, given_name(i) || ' ' || family_name(i) AS name,
       pick(i, 'plan', ['free', 'plus', 'team']) AS plan
FROM numbers(getvariable('rows') // 2);

-- Sources of n rows.

CREATE MACRO orders(n) AS TABLE
SELECT i AS order_id,
       -- Low ids are the commonest, and one in a hundred is past the last customer.
       1 + floor((draw(i, 'customer', 1e9) / 1e9) ** 2 * 102_000)::BIGINT AS customer_id,
       sku_of(1 + draw(i, 'sku', 10_000)) AS sku,
       draw(i, 'qty', 20) AS qty,
       day_of(draw(i, 'day', 1_000))::TEXT AS order_date,
       if(draw(i, 'case', 10) = 0, lower(code), code) AS country,
       pick(i, 'currency', currencies()) AS currency,
       ['no bag', 'by Friday', 'side gate, then second door', 'sign as "received"'][1 + draw(i, 'note', 16)] AS note
FROM (SELECT i, country_of(draw(i, 'country', 200)) AS code FROM numbers(n));

CREATE MACRO contacts(n) AS TABLE
SELECT i AS contact_id, family_name(i) || ', ' || given_name(i) AS name,
       ' Name' || i || '@Mail' || draw(i, 'host', 50) || '.example ' AS email,
       pick(i, 'style', [format('({}) {}-{}', a, b, c), concat_ws('.', a, b, c), a || b || c, b || c]) AS phone,
       '5' || padded(draw(i, 'card', 1e15), 15) AS card
FROM (SELECT i, (200 + draw(i, 'area', 800))::TEXT AS a, padded(draw(i, 'exchange', 1_000), 3) AS b,
             padded(draw(i, 'line', 10_000), 4) AS c
      FROM numbers(n));

CREATE MACRO events(n) AS TABLE
SELECT i AS event_id, 1 + draw(i, 'account', getvariable('rows') * 5 // 2) AS account_id FROM numbers(n);

-- generate.py adds 96 columns of answers.
CREATE MACRO survey(n) AS TABLE
SELECT i AS response_id, family_name(i) AS surname, draw(i, 'right', 60) AS correct, draw(i, 'wrong', 40) AS wrong
FROM numbers(n);

CREATE MACRO tickets(n) AS TABLE
SELECT i AS ticket_id, family_name(i) || ', ' || given_name(i) AS author,
       concat_ws(chr(10), sentence(i, 'first'), sentence(i, 'second'),
                 if(draw(i, 'long', 2) = 0, sentence(i, 'third') || chr(10) || sentence(i, 'fourth'), NULL),
                 given_name(i)) AS body
FROM numbers(n);

CREATE MACRO invoices(n) AS TABLE
SELECT i AS invoice_id, 1 + draw(i, 'qty', 50) AS qty, draw(i, 'price', 100_000)::DECIMAL(9, 0) * 0.01 AS price,
       pick(i, 'discount', [0.00, 0.05, 0.10, 0.15]) AS discount,
       strftime(day_of(draw(i, 'issued', 1_000)), '%d/%m/%Y') AS issued, pick(i, 'terms', [14, 30, 60]) AS terms,
       if(draw(i, 'open', 10) = 0, NULL, day_of(draw(i, 'issued', 1_000) + draw(i, 'paid', 90))) AS paid
FROM numbers(n);

CREATE MACRO requests(n) AS TABLE
SELECT i AS request_id,
       format('10.{}.{}.{} {} /{}/{}/{} {} {}ms', draw(i, 'a', 256), draw(i, 'b', 256), draw(i, 'c', 256),
              pick(i, 'method', ['GET', 'GET', 'POST', 'DELETE']), pick(i, 'area', ['users', 'orders', 'files']),
              draw(i, 'item', 1e6), pick(i, 'verb', ['view', 'edit', 'page/2']),
              pick(i, 'status', ['200', '200', '200', '302', '404', '500', '-']), draw(i, 'time', 900)) AS line,
       pick(i, 'agent', ['Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0', 'curl/8.5.0', 'ExampleBot/2.1',
                         'Mozilla/5.0 (Macintosh) Safari/605.1', 'site-crawler/0.9']) AS agent
FROM numbers(n);

CREATE MACRO clicks(n) AS TABLE
SELECT i AS id, pick(i, 'kind', ['view', 'view', 'cart', 'buy', 'ping']) AS kind,
       {name: given_name(i), country: lower(country_of(draw(i, 'country', 200)))} AS visitor,
       '/products/' || sku_of(draw(i, 'sku', 10_000)) AS page, draw(i, 'time', 5_000) AS millis,
       ['mobile', 'returning', 'campaign'][1:draw(i, 'tags', 4)] AS tags
FROM numbers(n);

CREATE MACRO readings(n) AS TABLE
SELECT i AS reading_id, serial_of(1 + draw(i, 'device', getvariable('rows'))) AS serial,
       draw(i, 'level', 10_000) AS level
FROM numbers(n);

CREATE MACRO baskets(n) AS TABLE
SELECT i AS basket_id, draw(i, 'customer', 100_000) AS customer_id,
       array_to_string([sku_of(draw(i * 5 + k, 'sku', 10_000)) || ':' || (1 + draw(i * 5 + k, 'qty', 12))
                        FOR k IN range(1 + draw(i, 'items', 5))], ';') AS items
FROM numbers(n);

CREATE MACRO sales(n) AS TABLE
SELECT i AS sale_id, draw(i, 'item', 50_000) AS item, day_of(80 + draw(i, 'day', 900))::TEXT AS day,
       1 + draw(i, 'qty', 20) AS qty
FROM numbers(n);

CREATE MACRO logins(n) AS TABLE
SELECT i AS login_id, if(draw(i, 'typed', 5) = 0, ' ' || upper(email), email) AS email
FROM (SELECT i, email_of(1 + draw(i, 'member', getvariable('rows') * 5 // 9)) AS email FROM numbers(n));
