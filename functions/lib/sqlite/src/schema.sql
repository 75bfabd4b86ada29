-- Times are milliseconds since the epoch.

CREATE TABLE items (
    partition  TEXT NOT NULL,
    sort       TEXT NOT NULL,
    revision   TEXT NOT NULL,
    body       TEXT NOT NULL,
    due_at     INTEGER,
    expires_at INTEGER,
    PRIMARY KEY (partition, sort)
) STRICT;
CREATE INDEX items_due ON items (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX items_expiry ON items (expires_at) WHERE expires_at IS NOT NULL;

-- AUTOINCREMENT, so that a late acknowledgement cannot name a newer message.
CREATE TABLE messages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    lane       TEXT NOT NULL,
    group_id   TEXT,
    body       TEXT NOT NULL,
    visible_at INTEGER NOT NULL,
    receives   INTEGER NOT NULL DEFAULT 0,
    in_flight  INTEGER NOT NULL DEFAULT FALSE
) STRICT;
CREATE INDEX messages_lane ON messages (lane);
CREATE INDEX messages_group ON messages (group_id) WHERE group_id IS NOT NULL;

CREATE TABLE recent_events (
    dedup_id   TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE dead_letters (
    lane       TEXT NOT NULL,
    body       TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
