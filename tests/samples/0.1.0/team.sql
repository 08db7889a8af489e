PRAGMA auto_vacuum = 1;
PRAGMA journal_mode = wal;
PRAGMA application_id = 2004116845;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE agents (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,
    is_given   INTEGER NOT NULL, -- by the person, rather than claimed in a join
    is_jailed  INTEGER NOT NULL,
    workspace  TEXT NOT NULL,
    arrived_at TEXT NOT NULL
);
INSERT INTO "agents" VALUES(1,'alice',1,0,'/dev/shm/wardfs-test-rvl380mb/workspace','2026-12-29T04:39:49.305Z');
INSERT INTO "agents" VALUES(2,'bob',1,0,'/dev/shm/wardfs-test-rvl380mb/workspace','2026-12-29T04:39:49.428Z');
CREATE TABLE channels (
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    channel    TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (project_id, channel)
) WITHOUT ROWID;
INSERT INTO "channels" VALUES('demo','news','bob','2026-12-29T04:39:49.431Z');
CREATE TABLE contexts (
    project_id TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    context    TEXT NOT NULL
);
INSERT INTO "contexts" VALUES('demo','{"goal": "ship"}');
CREATE TABLE deliveries (
    message     INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    agent       TEXT NOT NULL,
    project_id  TEXT NOT NULL,
    receipt     INTEGER,
    holder      INTEGER,
    is_repeated INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (message, agent),
    FOREIGN KEY (project_id, agent) REFERENCES members ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "deliveries" VALUES(1,'bob','demo',303228893230152,NULL,0);
INSERT INTO "deliveries" VALUES(2,'bob','demo',NULL,NULL,0);
INSERT INTO "deliveries" VALUES(3,'bob','demo',NULL,NULL,0);
CREATE TABLE listeners (
    project_id TEXT NOT NULL,
    channel    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    PRIMARY KEY (project_id, channel, agent),
    FOREIGN KEY (project_id, channel) REFERENCES channels ON DELETE CASCADE,
    FOREIGN KEY (project_id, agent) REFERENCES members ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "listeners" VALUES('demo','news','alice');
INSERT INTO "listeners" VALUES('demo','news','bob');
CREATE TABLE members (
    project_id   TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    agent        TEXT NOT NULL,
    agent_id     TEXT NOT NULL,
    unread       INTEGER NOT NULL DEFAULT 0, -- kept by triggers
    is_away      INTEGER NOT NULL DEFAULT 0,
    joined_at    TEXT NOT NULL,
    last_seen    TEXT NOT NULL,
    capabilities TEXT,
    labels       TEXT,
    PRIMARY KEY (project_id, agent)
);
INSERT INTO "members" VALUES('demo','alice','785df586-2ae1-43f6-a78d-43a8650d08bc',0,0,'2026-12-29T04:39:49.306Z','2026-12-29T04:39:49.306Z',NULL,NULL);
INSERT INTO "members" VALUES('demo','bob','25e1ea5e-08f6-4673-b075-0fe0ad02a278',2,0,'2026-12-29T04:39:49.428Z','2026-12-29T04:39:49.428Z',NULL,NULL);
CREATE TABLE messages (
    id             INTEGER PRIMARY KEY,
    message_id     TEXT NOT NULL,
    project_id     TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    from_agent     TEXT NOT NULL,
    to_agent       TEXT,
    channel        TEXT,
    reply_expected INTEGER NOT NULL,
    handoff        TEXT, -- the payload's type, if it is a step of a handoff
    created_at     TEXT NOT NULL,
    bytes          INTEGER NOT NULL,
    metadata       TEXT,
    payload        TEXT NOT NULL
);
INSERT INTO "messages" VALUES(1,'972a1f22-81e7-495b-8bce-1b37e7d7b0ae','demo','alice','bob',NULL,0,NULL,'2999-12-29T04:39:49.436Z',646,NULL,'"read"');
INSERT INTO "messages" VALUES(2,'740a0241-274a-4b68-8af4-7e0f53b1a8de','demo','alice','bob',NULL,1,NULL,'2999-12-29T04:39:49.486Z',651,NULL,'{"step": 1}');
INSERT INTO "messages" VALUES(3,'1c0e5f61-5128-4fc6-9cc8-5330381f48df','demo','alice',NULL,'news',0,NULL,'2999-12-29T04:39:49.490Z',783,NULL,'"f\u00fcr alle"');
CREATE TABLE projects (
    project_id     TEXT PRIMARY KEY,
    bytes          INTEGER NOT NULL, -- its context, messages and resources; kept by triggers
    created_by     TEXT,
    coordinator    TEXT,
    created_at     TEXT NOT NULL,
    archived_at    TEXT,
    archive_reason TEXT,
    name           TEXT NOT NULL,
    description    TEXT
);
INSERT INTO "projects" VALUES('demo',2646,'alice','alice','2026-12-29T04:39:49.306Z',NULL,NULL,'Demo',NULL);
CREATE TABLE resources (
    project_id  TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    resource_id TEXT NOT NULL,
    created_by  TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    updated_at  TEXT NOT NULL,
    etag        TEXT NOT NULL,
    bytes       INTEGER NOT NULL, -- what it takes here
    size_bytes  INTEGER NOT NULL,
    permissions TEXT NOT NULL,
    name        TEXT NOT NULL,
    description TEXT,
    mime_type   TEXT,
    source_path TEXT,
    content     TEXT,
    PRIMARY KEY (project_id, resource_id)
);
INSERT INTO "resources" VALUES('demo','plan','alice','2026-12-29T04:39:49.498Z','2026-12-29T04:39:49.498Z','8cd0f2a70aaf9590',550,10,'{"read":["*"],"write":["*"]}','plan',NULL,NULL,NULL,'first this');
CREATE INDEX members_by_agent ON members (agent);
CREATE INDEX messages_by_project ON messages (project_id);
CREATE INDEX messages_by_channel ON messages (project_id, channel) WHERE channel IS NOT NULL;
CREATE INDEX messages_by_age ON messages (created_at);
CREATE INDEX deliveries_by_inbox ON deliveries (agent, project_id, receipt, message);
CREATE INDEX deliveries_held ON deliveries (holder) WHERE holder IS NOT NULL;
CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    UPDATE projects SET bytes = bytes + new.bytes WHERE project_id = new.project_id;
END;
CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
    UPDATE projects SET bytes = bytes - old.bytes WHERE project_id = old.project_id;
END;
CREATE TRIGGER resource_added AFTER INSERT ON resources BEGIN
    UPDATE projects SET bytes = bytes + new.bytes WHERE project_id = new.project_id;
END;
CREATE TRIGGER resource_changed AFTER UPDATE OF bytes ON resources BEGIN
    UPDATE projects SET bytes = bytes + new.bytes - old.bytes WHERE project_id = new.project_id;
END;
CREATE TRIGGER resource_removed AFTER DELETE ON resources BEGIN
    UPDATE projects SET bytes = bytes - old.bytes WHERE project_id = old.project_id;
END;
CREATE TRIGGER delivery_added AFTER INSERT ON deliveries BEGIN
    UPDATE members SET unread = unread + 1 WHERE project_id = new.project_id AND agent = new.agent;
END;
CREATE TRIGGER delivery_changed AFTER UPDATE OF receipt ON deliveries BEGIN
    UPDATE members SET unread = unread + (new.receipt IS NULL) - (old.receipt IS NULL)
    WHERE project_id = new.project_id AND agent = new.agent;
END;
CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries WHEN old.receipt IS NULL BEGIN
    UPDATE members SET unread = unread - 1 WHERE project_id = old.project_id AND agent = old.agent;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('agents',2);
COMMIT;
