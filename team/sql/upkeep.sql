-- What keeps the store within its bounds. Every agent waits while rows are dropped, so a statement
-- drops only a slice: the first rows that come to $slice_bytes. Its LIMIT ends the search for them.

-- @expire_messages
WITH oldest AS (
    SELECT id, bytes FROM messages
    WHERE created_at < strftime('%Y-%m-%dT%H:%M:%fZ', julianday() - $message_days)
    ORDER BY created_at LIMIT $slice_bytes / $row_bytes
), summed AS (SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS earlier FROM oldest)
DELETE FROM messages WHERE id IN (SELECT id FROM summed WHERE earlier < $slice_bytes);

-- @expire_channels
DELETE FROM channels AS c
WHERE NOT EXISTS (SELECT 1 FROM listeners WHERE project_id = c.project_id AND channel = c.channel)
  AND NOT EXISTS (SELECT 1 FROM messages WHERE project_id = c.project_id AND channel = c.channel);

-- @expire_names
-- A name that has rights anywhere stays, so that nobody can claim it and them.
DELETE FROM agents
WHERE arrived_at < strftime('%Y-%m-%dT%H:%M:%fZ', julianday() - $idle_name_days)
  AND NOT is_in_use(id)
  AND name NOT IN (SELECT agent FROM members)
  AND name NOT IN (SELECT created_by FROM projects WHERE created_by NOT NULL)
  AND name NOT IN (SELECT created_by FROM resources)
  AND name NOT IN (SELECT atom FROM resources, json_tree(permissions) WHERE atom NOT NULL);

-- @make_room
-- Drops the oldest read messages of a project that is too large: a slice more, so as to be rare.
WITH spare AS (
    SELECT m.id, m.bytes, p.bytes - ($max_project_mib << 20) AS excess
    FROM projects AS p CROSS JOIN messages AS m USING (project_id)
    WHERE project_id = :project_id AND p.bytes > $max_project_mib << 20
      AND m.id < (SELECT max(id) FROM messages)
      AND NOT EXISTS (SELECT 1 FROM deliveries
                      WHERE message = m.id AND (receipt IS NULL OR holder NOT NULL))
    ORDER BY m.id LIMIT 2 * $slice_bytes / $row_bytes
), summed AS (SELECT id, excess, sum(bytes) OVER (ORDER BY id) - bytes AS earlier FROM spare)
DELETE FROM messages WHERE id IN (SELECT id FROM summed WHERE earlier < excess + $slice_bytes);

-- @shed_messages
-- A project of one slice is deleted at once. The newest go first: theirs are the file's last pages,
-- so shrinking it moves few.
WITH newest AS (
    SELECT m.id, m.bytes FROM projects AS p CROSS JOIN messages AS m USING (project_id)
    WHERE project_id = :project_id AND p.bytes > $slice_bytes
    ORDER BY m.id DESC LIMIT $slice_bytes / $row_bytes
), summed AS (SELECT id, sum(bytes) OVER (ORDER BY id DESC) - bytes AS earlier FROM newest)
DELETE FROM messages WHERE id IN (SELECT id FROM summed WHERE earlier < $slice_bytes);

-- @shed_resources
WITH summed AS (
    SELECT r.rowid AS id, sum(r.bytes) OVER (ORDER BY r.rowid DESC) - r.bytes AS earlier
    FROM projects AS p CROSS JOIN resources AS r USING (project_id)
    WHERE project_id = :project_id AND p.bytes > $slice_bytes
)
DELETE FROM resources WHERE rowid IN (SELECT id FROM summed WHERE earlier < $slice_bytes);

-- @shed_deliveries
-- What a leaving member has read, but for the one slice that goes with it.
DELETE FROM deliveries
WHERE (message, agent) IN (
    SELECT message, agent FROM deliveries
    WHERE agent = :me AND project_id = :project_id AND receipt NOT NULL AND holder IS NULL
    LIMIT $slice_bytes / $delivery_bytes OFFSET $slice_bytes / $delivery_bytes);

-- @refuse_full_project
SELECT 'STORAGE_FULL' AS refusal,
       printf('the project would hold over %d MiB of unread messages and resources',
              $max_project_mib),
       'have its members receive their messages, or delete some resources'
FROM projects
WHERE project_id = :project_id AND bytes > $max_project_mib << 20;

-- @refuse_full_store
SELECT 'STORAGE_FULL' AS refusal,
       printf('all projects together would hold over %d MiB', $max_store_mib),
       'delete projects that are finished, or ask the user to, with wardfs team'
WHERE (SELECT sum(bytes) FROM projects) > $max_store_mib << 20;
