-- Times are ISO 8601 in UTC, which sorts as text. Large values come last in their rows, so that
-- reading the other columns never pages them in.

-- Every name that has acted. The id is also its byte in the presence file.
CREATE TABLE agents (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,
    is_given   INTEGER NOT NULL, -- by the person, rather than claimed in a join
    is_jailed  INTEGER NOT NULL,
    workspace  TEXT NOT NULL,
    arrived_at TEXT NOT NULL
);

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

-- Apart from its project, whose row is rewritten with every message.
CREATE TABLE contexts (
    project_id TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    context    TEXT NOT NULL
);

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
CREATE INDEX members_by_agent ON members (agent);

CREATE TABLE channels (
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    channel    TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (project_id, channel)
) WITHOUT ROWID;

CREATE TABLE listeners (
    project_id TEXT NOT NULL,
    channel    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    PRIMARY KEY (project_id, channel, agent),
    FOREIGN KEY (project_id, channel) REFERENCES channels ON DELETE CASCADE,
    FOREIGN KEY (project_id, agent) REFERENCES members ON DELETE CASCADE
) WITHOUT ROWID;

-- With neither to_agent nor channel, it is a broadcast. The id gives the order of delivery.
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
CREATE INDEX messages_by_project ON messages (project_id);
CREATE INDEX messages_by_channel ON messages (project_id, channel) WHERE channel IS NOT NULL;
CREATE INDEX messages_by_age ON messages (created_at);

-- Unread while it has no receipt. While it also has a holder, the reply that carries it is on its
-- way, and it is unread again if that holder dies.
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
CREATE INDEX deliveries_by_inbox ON deliveries (agent, project_id, receipt, message);
CREATE INDEX deliveries_held ON deliveries (holder) WHERE holder IS NOT NULL;

-- It has either content or a source_path.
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
