-- What the person sees. Without a project, that is all of them.

-- @all_members
SELECT project_id, agent AS agent_name, role, is_online AS [online?], last_seen, workspace,
       unread AS unread_messages
FROM roster
WHERE project_id = ifnull(:project_id, project_id)
ORDER BY project_id, agent;

-- @latest_messages
SELECT message_id, project_id, from_agent, to_agent, channel,
       nullif(to_agent IS NULL AND channel IS NULL, FALSE) AS [broadcast?],
       reply_expected AS [reply_expected?], created_at, metadata AS [metadata{}],
       payload AS [payload{}]
FROM messages
WHERE id IN (SELECT id FROM messages WHERE project_id = ifnull(:project_id, project_id)
             ORDER BY id DESC LIMIT ?)
ORDER BY id;
