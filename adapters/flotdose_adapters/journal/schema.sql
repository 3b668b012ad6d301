-- The journal's format. Columns are named and ordered as the fields in records.py.
BEGIN IMMEDIATE;
PRAGMA application_id = 1179406164; -- "FLOT"
PRAGMA user_version = 1;

CREATE TABLE rows (time REAL NOT NULL, "values" TEXT NOT NULL, manual INTEGER, settled INTEGER);
CREATE TABLE assays (time REAL NOT NULL, signal TEXT, value REAL, sampled REAL);
CREATE TABLE decisions (
    time REAL NOT NULL, mode TEXT, reason TEXT, basis TEXT,
    target REAL, model_version INTEGER, doses TEXT NOT NULL, alarms TEXT NOT NULL
);
CREATE TABLE alarms (time REAL NOT NULL, alarm TEXT, subject TEXT, detail TEXT, raised INTEGER);
CREATE TABLE models (time REAL NOT NULL, "trigger" TEXT, models TEXT NOT NULL);
CREATE TABLE configs (time REAL NOT NULL, settings TEXT NOT NULL);
CREATE TABLE memory (time REAL NOT NULL, memory TEXT NOT NULL);

CREATE INDEX rows_by_time ON rows (time);
CREATE INDEX manual_rows_by_time ON rows (time) WHERE manual AND settled;
CREATE INDEX assays_by_time ON assays (time);
CREATE INDEX decisions_by_time ON decisions (time);
CREATE INDEX alarms_by_time ON alarms (time);
CREATE INDEX models_by_time ON models (time);
CREATE INDEX configs_by_time ON configs (time);
CREATE UNIQUE INDEX only_the_latest_memory ON memory ((0)); -- so REPLACE replaces it
COMMIT;
