-- Allocates about two million blocks in sqlite3, for measuring heap tracking.
CREATE TABLE t(id INTEGER PRIMARY KEY, k TEXT, v REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600000)
INSERT INTO t SELECT i, printf('%08x', i * 2654435761 % 4294967296), i / 7.0 FROM n;
CREATE INDEX by_k ON t(k);
SELECT count(*), sum(length(upper(k) || v)) FROM t WHERE k LIKE '%a%';
SELECT count(*) FROM (SELECT substr(k, 1, 4), group_concat(id) FROM t GROUP BY 1);
