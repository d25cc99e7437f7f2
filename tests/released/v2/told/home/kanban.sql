BEGIN TRANSACTION;
CREATE TABLE task_events (id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, run_id INTEGER, kind TEXT NOT NULL,
        payload TEXT, created_at INTEGER NOT NULL);
CREATE TABLE task_links (parent_id TEXT NOT NULL, child_id TEXT NOT NULL);
CREATE TABLE task_runs (id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, profile TEXT, status TEXT NOT NULL,
        claim_expires INTEGER, max_runtime_seconds INTEGER, last_heartbeat_at INTEGER, started_at INTEGER NOT NULL,
        ended_at INTEGER, outcome TEXT, summary TEXT, metadata TEXT, error TEXT);
INSERT INTO "task_runs" VALUES(1,'t_0000b10c','default','blocked',NULL,NULL,NULL,1772450300,1772450306,'blocked','Which of the two limits holds?',NULL,NULL);
CREATE TABLE tasks (id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT, assignee TEXT, status TEXT NOT NULL,
        created_at INTEGER NOT NULL, started_at INTEGER, completed_at INTEGER, claim_expires INTEGER, result TEXT,
        consecutive_failures INTEGER NOT NULL DEFAULT 0, worker_pid INTEGER, last_failure_error TEXT,
        max_runtime_seconds INTEGER, last_heartbeat_at INTEGER, current_run_id INTEGER, max_retries INTEGER,
        session_id TEXT, block_kind TEXT);
INSERT INTO "tasks" VALUES('t_0000b10c','Revise the limits page',NULL,'default','blocked',1772450240,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE INDEX idx_task_runs ON task_runs (task_id, started_at);
CREATE INDEX idx_task_events ON task_events (task_id, created_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('task_runs',1);
COMMIT;
