-- What keeps the store within its bounds.

-- @expire_messages
DELETE FROM messages
WHERE created_at < strftime('%Y-%m-%dT%H:%M:%fZ', julianday() - $message_days);

-- @expire_channels
DELETE FROM channels AS c
WHERE NOT EXISTS (SELECT 1 FROM listeners WHERE project_id = c.project_id AND channel = c.channel)
  AND NOT EXISTS (SELECT 1 FROM messages WHERE project_id = c.project_id AND channel = c.channel);

-- @expire_names
-- A name that has rights anywhere stays, so that nobody can claim it and them.
DELETE FROM agents
WHERE arrived_at < strftime('%Y-%m-%dT%H:%M:%fZ', julianday() - $idle_name_days)
  AND NOT is_alive(id)
  AND name NOT IN (SELECT agent FROM members)
  AND name NOT IN (SELECT created_by FROM projects WHERE created_by NOT NULL)
  AND name NOT IN (SELECT created_by FROM resources)
  AND name NOT IN (SELECT atom FROM resources, json_tree(permissions) WHERE atom NOT NULL);

-- @make_room
-- Drops the oldest read messages of a project that is too large: a tenth more, so as to be rare.
WITH spare AS (
    SELECT m.id, p.bytes + m.bytes - sum(m.bytes) OVER (ORDER BY m.id) AS bytes_before
    FROM projects AS p CROSS JOIN messages AS m USING (project_id)
    WHERE project_id = :project_id AND p.bytes > $max_project_mib << 20
      AND m.id < (SELECT max(id) FROM messages)
      AND NOT EXISTS (SELECT 1 FROM deliveries
                      WHERE message = m.id AND (receipt IS NULL OR holder NOT NULL))
)
DELETE FROM messages
WHERE id IN (SELECT id FROM spare WHERE bytes_before > 0.9 * ($max_project_mib << 20));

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
