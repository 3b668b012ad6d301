-- These tables came after format 1 was released. A release that does not know them ignores them,
-- so the format keeps its number, and going back to that release keeps the journal.
CREATE TABLE IF NOT EXISTS estimates (
    time REAL NOT NULL, predicted_ash REAL, soft_ash REAL, yield_pct REAL
);
CREATE TABLE IF NOT EXISTS reasons (time REAL NOT NULL, words TEXT, code TEXT NOT NULL);

CREATE INDEX IF NOT EXISTS estimates_by_time ON estimates (time);
CREATE INDEX IF NOT EXISTS reasons_by_time ON reasons (time);
