-- @refuse_unclear_address
SELECT 'VALIDATION_ERROR' AS refusal, 'a message needs exactly one address',
       'give one of to_agent, channel and broadcast: true'
WHERE (:to_agent NOT NULL) + (:channel NOT NULL) + (:broadcast IS TRUE) != 1;

-- @refuse_unclear_expectation
SELECT 'REPLY_EXPECTED_REQUIRED' AS refusal, '"reply_expected" is required',
       'give true if you will wait for an answer, else false'
WHERE :reply_expected IS NULL;

-- @refuse_outside_sender
SELECT 'SENDER_NOT_FOUND' AS refusal, printf('you are not a member of "%s"', :project_id),
       'call join_project first', 'team-permissions'
WHERE :me != $person
  AND NOT EXISTS (SELECT 1 FROM members WHERE project_id = :project_id AND agent = :me);

-- @refuse_missing_recipient
SELECT 'RECIPIENT_NOT_FOUND' AS refusal,
       printf('"%s" is not a member of "%s"', :to_agent, :project_id),
       'get_project_info lists the members'
WHERE :to_agent != $person
  AND NOT EXISTS (SELECT 1 FROM members WHERE project_id = :project_id AND agent = :to_agent);

-- @refuse_full_inbox
SELECT 'INBOX_FULL' AS refusal, printf('"%s" has %d unread messages', agent, unread),
       'send it again once that agent has received some'
FROM members
WHERE project_id = :project_id AND agent = :to_agent AND unread >= $max_unread;

-- @post
-- Some clients send an object as a string of JSON, so a handoff may be in one. Readers differ on
-- which of two members "type" wins, so one that the sender may not use is preferred, and refused.
INSERT INTO messages (message_id, project_id, from_agent, to_agent, channel, reply_expected,
                      handoff, created_at, bytes, metadata, payload)
VALUES (uuid(), :project_id, :me, :to_agent, :channel, :reply_expected,
        (SELECT atom
         FROM json_each(iif(:body GLOB '"{*' AND json_valid(json_extract(:body, '$')),
                            json_extract(:body, '$'), :body))
         WHERE key = 'type' AND atom IN ('handoff', 'handoff_accepted', 'handoff_rejected')
         ORDER BY (atom = 'handoff')
                  != (SELECT coordinator IS :me FROM projects WHERE project_id = :project_id)),
        now(),
        $row_bytes + bytes_of(:metadata) + bytes_of(:body) + $delivery_bytes
        * iif(:to_agent IS NULL, (SELECT count(*) FROM members WHERE project_id = :project_id), 1),
        :metadata, :body);

-- @refuse_wrong_role
SELECT 'HANDOFF_AUTHORITY_ERROR' AS refusal, printf('a %s cannot send "%s"', role, handoff),
       'contributors send "handoff"; the coordinator "handoff_accepted" or "handoff_rejected"',
       'team-permissions'
FROM messages JOIN roster USING (project_id)
WHERE id = last_insert_rowid() AND agent = :me AND (handoff = 'handoff') = (role = 'coordinator');

-- @refuse_silent_handoff
SELECT 'HANDOFF_REPLY_EXPECTED_REQUIRED' AS refusal, 'a handoff needs an answer',
       'send it with reply_expected: true'
FROM messages
WHERE id = last_insert_rowid() AND handoff = 'handoff' AND NOT reply_expected;

-- @deliver
INSERT INTO deliveries (message, agent, project_id)
SELECT last_insert_rowid(), agent, project_id
FROM members
WHERE project_id = :project_id
  AND CASE WHEN :to_agent NOT NULL THEN agent = :to_agent
           WHEN agent = :me THEN FALSE
           WHEN :channel NOT NULL THEN agent IN (SELECT agent FROM listeners
                                                 WHERE project_id = :project_id
                                                   AND channel = :channel)
           ELSE TRUE END;

-- @name_full_inboxes
-- One member who never reads must not silence the others, so a message to many passes it by.
SELECT nullif(json_group_array(agent), '[]') AS [inbox_full{}]
FROM members
WHERE project_id = :project_id AND unread > $max_unread
  AND agent IN (SELECT agent FROM deliveries WHERE message = last_insert_rowid());

-- @pass_full_inboxes
DELETE FROM deliveries
WHERE message = last_insert_rowid()
  AND agent IN (SELECT agent FROM members WHERE project_id = :project_id AND unread > $max_unread);

-- @acknowledge
SELECT message_id, (SELECT count(*) FROM deliveries WHERE message = id) AS recipients,
       printf('You are %s.%s', iif(:me IS coordinator, 'the coordinator', 'a contributor'),
              iif(reply_expected, ' Wait for the reply with receive_messages.', ''))
       AS role_reminder
FROM messages JOIN projects USING (project_id)
WHERE id = last_insert_rowid();
