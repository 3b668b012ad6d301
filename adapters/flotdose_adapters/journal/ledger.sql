-- The format of what people have entered. Columns are named and ordered as `Event` in records.py.
BEGIN IMMEDIATE;
PRAGMA application_id = 1179406164; -- "FLOT"
PRAGMA user_version = 1;

CREATE TABLE IF NOT EXISTS events (
    time REAL NOT NULL, sample TEXT, signal TEXT, value REAL, sampled REAL,
    reported REAL, span_s REAL, "by" TEXT, file TEXT
);
CREATE INDEX IF NOT EXISTS events_by_time ON events (time);
COMMIT;
