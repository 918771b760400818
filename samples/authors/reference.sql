CREATE TABLE authors(id TEXT PRIMARY KEY, first_name TEXT, last_name TEXT);
INSERT INTO authors VALUES ('A-01', 'Ada', 'Okafor'), ('A-02', 'Tomas', 'Lindqvist'), ('A-03', 'Yuki', 'Marchetti');

CREATE TABLE contracts(author_id TEXT, publisher TEXT, royalty INTEGER, signed TEXT, PRIMARY KEY(author_id, publisher));
INSERT INTO contracts VALUES
    ('A-01', 'Harbour', 12, '2021-04-19'),
    ('A-01', 'Quill', 15, '2023-09-02'),
    ('A-02', 'Harbour', 10, '2019-11-30');
