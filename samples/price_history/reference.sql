CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, status TEXT);
INSERT INTO customers VALUES
    (1, 'Harbour Cafe', 'active'),
    (2, 'Mill Lane Bakery', 'active'),
    (3, 'The Old Forge', 'dormant');

CREATE TABLE prices(sku TEXT, valid_from TEXT, cents INTEGER, PRIMARY KEY (sku, valid_from));
INSERT INTO prices VALUES
    ('FLOUR', '2024-01-01', 1450),
    ('FLOUR', '2024-03-01', 1590),
    ('FLOUR', '2024-09-15', 1520),
    ('YEAST', '2024-01-01', 310),
    ('YEAST', '2024-06-01', 335);
