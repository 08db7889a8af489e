-- The views are public. The tables are described in docs/audit.md.

-- Hash-chained in order of id; only pruning removes rows. A column's position is part of the hash
-- and of the spool's format (enum record_column), so a new column goes at the end.
CREATE TABLE records (
    hash      BLOB NOT NULL,
    id        INTEGER PRIMARY KEY,
    kind      TEXT NOT NULL,
    time_us   INTEGER NOT NULL,
    run       INTEGER,
    agent     TEXT,
    pid       INTEGER,
    program   TEXT,
    call      INTEGER,
    op        TEXT,
    path      TEXT,
    path2     TEXT,
    result    TEXT,
    errno     INTEGER,
    rule      TEXT,
    bytes     INTEGER,
    tool      TEXT,
    number    INTEGER,
    code      TEXT,
    command   TEXT,
    workspace TEXT
);

-- Each is partial, so that an ordinary event is in none.
CREATE INDEX records_of_call ON records (call) WHERE call IS NOT NULL;
CREATE INDEX records_of_run ON records (kind, run, number)
    WHERE kind = 'call' OR kind = 'run_start' OR kind = 'run_end' OR kind = 'cut';
CREATE INDEX records_denied ON records (id) WHERE result = 'denied';

-- The last record ever added. Kept apart, so that removing records frees no id and leaves a break.
CREATE TABLE head (
    id   INTEGER NOT NULL,
    hash BLOB NOT NULL
);
INSERT INTO head VALUES (0, zeroblob(32));

-- How far each run's spool is committed. It changes in the transaction that adds the records.
CREATE TABLE progress (
    run      INTEGER PRIMARY KEY AUTOINCREMENT,
    spool    TEXT NOT NULL UNIQUE,
    position INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0
);

CREATE VIEW events AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1000 / 1e3, 'unixepoch') AS time,
       run, agent, pid, program, call, op, path, path2, result, errno, rule, bytes
FROM records
WHERE kind = 'event';

CREATE VIEW denials AS
SELECT * FROM events WHERE result = 'denied';

CREATE VIEW changes AS
SELECT * FROM events
WHERE result = 'ok'
  AND op IN ('write', 'close', 'create', 'delete', 'rename', 'exchange', 'mkdir', 'rmdir', 'link',
             'symlink', 'mknod', 'chmod', 'chown', 'truncate', 'utimes', 'setxattr', 'removexattr',
             'fallocate', 'copy');

CREATE VIEW tool_calls AS
SELECT began.id AS id,
       strftime('%Y-%m-%dT%H:%M:%fZ', began.time_us / 1000 / 1e3, 'unixepoch') AS time,
       began.run AS run, began.agent AS agent, began.pid AS pid, began.tool AS tool,
       began.path AS path, ended.result AS result, ended.code AS code, ended.rule AS rule,
       (ended.time_us - began.time_us) / 1e3 AS duration_ms
FROM records AS began
LEFT JOIN records AS ended ON ended.call = began.id AND ended.kind = 'call_end'
WHERE began.kind = 'call';

CREATE VIEW runs AS
SELECT began.run AS id,
       strftime('%Y-%m-%dT%H:%M:%fZ', began.time_us / 1000 / 1e3, 'unixepoch') AS started,
       strftime('%Y-%m-%dT%H:%M:%fZ', ended.time_us / 1000 / 1e3, 'unixepoch') AS ended,
       began.agent AS agent, began.pid AS pid, began.command AS command,
       began.workspace AS workspace, coalesce(ended.code, 'running') AS status
FROM records AS began
LEFT JOIN records AS ended ON ended.run = began.run AND ended.kind = 'run_end'
WHERE began.kind = 'run_start';

CREATE VIEW prunes AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1000 / 1e3, 'unixepoch') AS time,
       pid, number AS last_id, code AS last_hash, bytes AS last_event
FROM records
WHERE kind = 'cut';
