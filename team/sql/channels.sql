-- @refuse_missing_channel
SELECT 'CHANNEL_NOT_FOUND' AS refusal, printf('there is no channel "%s"', :channel),
       'check the name with list_channels; join_channel creates a channel'
WHERE :channel NOT NULL
  AND NOT EXISTS (SELECT 1 FROM channels WHERE project_id = :project_id AND channel = :channel);

-- @refuse_too_many_channels
SELECT 'TOO_MANY_CHANNELS' AS refusal, printf('the project has %d channels already', $max_channels),
       'use one of them; a channel ends once it has neither members nor messages'
WHERE (SELECT count(*) FROM channels WHERE project_id = :project_id AND channel != :channel)
      >= $max_channels;

-- @add_channel
INSERT OR IGNORE INTO channels VALUES (:project_id, :channel, :me, now());

-- @report_channel
SELECT :channel AS channel, changes() AS [created?];

-- @listen
INSERT OR IGNORE INTO listeners VALUES (:project_id, :channel, :me);

-- @deliver_backlog
-- What the agent has had, or sent, does not come again.
INSERT OR IGNORE INTO deliveries (message, agent, project_id)
SELECT id, :me, project_id
FROM messages
WHERE project_id = :project_id AND channel = :channel AND from_agent != :me
ORDER BY id DESC
LIMIT (SELECT max(0, min(ifnull(:backlog, 0), $max_unread - unread))
       FROM members WHERE project_id = :project_id AND agent = :me);

-- @report_listeners
SELECT changes() AS backlog, json_group_array(agent) AS [members{}]
FROM listeners
WHERE project_id = :project_id AND channel = :channel;

-- @stop_listening
DELETE FROM listeners WHERE project_id = :project_id AND channel = :channel AND agent = :me
RETURNING channel;

-- @channels
SELECT channel, created_by, created_at,
       (SELECT json_group_array(agent) FROM listeners
        WHERE project_id = c.project_id AND channel = c.channel) AS [members{}],
       (SELECT count(*) FROM messages
        WHERE project_id = c.project_id AND channel = c.channel) AS messages
FROM channels AS c
WHERE project_id = :project_id
ORDER BY channel
LIMIT -1 OFFSET ifnull(:offset, 0);
