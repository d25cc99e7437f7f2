BEGIN TRANSACTION;
CREATE TABLE executions (id TEXT PRIMARY KEY, job_id TEXT NOT NULL, source TEXT NOT NULL, process_id TEXT NOT NULL,
        pid INTEGER NOT NULL, process_started_at INTEGER, status TEXT NOT NULL, claimed_at TEXT NOT NULL,
        started_at TEXT, finished_at TEXT, error TEXT);
INSERT INTO "executions" VALUES('f1000000000000000000000000000000','c1','builtin','gateway',4242,NULL,'completed','2026-03-02T06:00:00+00:00','2026-03-02T06:00:00+00:00','2026-03-02T06:00:03.630000+00:00',NULL);
CREATE INDEX idx_executions ON executions (job_id, claimed_at DESC, id DESC);
COMMIT;
