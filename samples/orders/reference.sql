CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, segment TEXT);
INSERT INTO customers VALUES (1, 'Corner Hardware', 'retail'), (2, 'Northgate Builders', 'wholesale');

CREATE TABLE products(sku TEXT PRIMARY KEY, name TEXT, category TEXT);
INSERT INTO products VALUES ('B-10', 'Hex bolt', 'fixings'), ('H-02', 'Claw hammer', 'tools');
