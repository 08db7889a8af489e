-- Receiving takes two steps, so that no death loses a message. The first marks a page of them with
-- a receipt and the handle that holds them; the second, once the reply is written, takes the holder
-- off. Whatever a dead holder has is unread again.

-- @recover_messages
UPDATE deliveries SET receipt = NULL, holder = NULL, is_repeated = TRUE
WHERE holder IN (SELECT holder FROM deliveries WHERE holder NOT NULL
                 GROUP BY holder HAVING NOT is_alive(holder));

-- @unread
SELECT message_id, m.project_id, from_agent, to_agent, channel,
       nullif(to_agent IS NULL AND channel IS NULL, FALSE) AS [broadcast?],
       reply_expected AS [reply_expected?], nullif(is_repeated, FALSE) AS [redelivered?],
       created_at, metadata AS [metadata{}], payload AS [payload{}]
FROM deliveries AS d CROSS JOIN messages AS m ON id = message
WHERE agent = :me AND d.project_id = :project_id AND receipt IS NULL
ORDER BY message
LIMIT -1 OFFSET ifnull(:offset, 0);

-- @hand_out
UPDATE deliveries SET receipt = ?, holder = :holder
WHERE (message, agent) IN (SELECT message, agent FROM deliveries
                           WHERE agent = :me AND project_id = :project_id AND receipt IS NULL
                           ORDER BY message
                           LIMIT ? OFFSET ifnull(:offset, 0));

-- @alerts
SELECT nullif(json_group_array(json_object('message_id', message_id, 'from_agent', from_agent,
                                           'type', handoff))
              FILTER (WHERE handoff NOT NULL), '[]') AS [handoff_alerts{}],
       nullif(json_group_array(json_object('message_id', message_id, 'from_agent', from_agent))
              FILTER (WHERE reply_expected), '[]') AS [reply_warnings{}]
FROM deliveries AS d CROSS JOIN messages ON id = message
WHERE agent = :me AND d.project_id = :project_id AND receipt = ?;

-- @confirm
UPDATE deliveries SET holder = NULL WHERE holder = :holder AND receipt = ?;

-- @give_back
UPDATE deliveries SET receipt = NULL, holder = NULL, is_repeated = TRUE
WHERE agent = :me AND project_id IN (SELECT project_id FROM members WHERE agent = :me)
  AND receipt = ?;

-- @holds_messages
SELECT 1 FROM deliveries WHERE holder = :holder;

-- @give_all_back
UPDATE deliveries SET receipt = NULL, holder = NULL, is_repeated = TRUE WHERE holder = :holder;
