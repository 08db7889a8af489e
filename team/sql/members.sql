-- @refuse_late_newcomer
-- Those who belong to it may come back, since a join is how an agent takes its name again.
SELECT 'PROJECT_ARCHIVED' AS refusal, printf('project "%s" is archived', project_id),
       'join or create another project'
FROM projects
WHERE project_id = :project_id AND archived_at NOT NULL AND created_by != :me
  AND :me NOT IN (SELECT agent FROM members WHERE project_id = :project_id);

-- @refuse_too_many_members
SELECT 'TOO_MANY_MEMBERS' AS refusal, printf('the project has %d members already', $max_members),
       'have one of them call leave_project, or create another project'
WHERE (SELECT count(*) FROM members WHERE project_id = :project_id AND agent != :me)
      >= $max_members;

-- @enrol
INSERT INTO members (project_id, agent, agent_id, joined_at, last_seen, capabilities, labels)
SELECT :project_id, :me, uuid(), now(), now(), :capabilities, :labels
WHERE :me NOT NULL
ON CONFLICT DO UPDATE
SET is_away = FALSE, capabilities = ifnull(:capabilities, capabilities),
    labels = ifnull(:labels, labels);

-- @take_vacant_role
UPDATE projects SET coordinator = :me WHERE project_id = :project_id AND coordinator IS NULL;

-- @welcome
SELECT agent AS agent_name, agent_id, role,
       iif(role = 'coordinator', 'You direct the work, and accept or reject handoffs.',
           'You do your part, then send the coordinator a handoff.') AS role_description,
       printf('Joined, with %d unread.', unread) AS message
FROM roster
WHERE project_id = :project_id AND agent = :me;

-- @members
SELECT project_id, agent AS agent_name, agent_id, agent AS client_id, role,
       ifnull(capabilities, '[]') AS [capabilities{}], ifnull(labels, '{}') AS [labels{}],
       joined_at, last_seen, is_online AS [online?]
FROM roster
WHERE project_id = :project_id
ORDER BY agent;

-- @refuse_deserting_coordinator
SELECT 'COORDINATOR_HANDOVER_REQUIRED' AS refusal, 'you are the coordinator, and others remain',
       'call handover_coordinator first'
FROM projects
WHERE project_id = :project_id AND coordinator = :me AND archived_at IS NULL
  AND EXISTS (SELECT 1 FROM members WHERE project_id = :project_id AND agent != :me);

-- @leave_project
DELETE FROM members WHERE project_id = :project_id AND agent = :me
RETURNING project_id, unread AS archived_messages;

-- @vacate_role
UPDATE projects SET coordinator = NULL WHERE project_id = :project_id AND coordinator = :me;

-- @heartbeat
UPDATE members SET is_away = :online IS FALSE WHERE project_id = :project_id AND agent = :me
RETURNING agent AS agent_name, NOT is_away AS [online?];

-- @refuse_contributor
SELECT 'NOT_COORDINATOR' AS refusal, 'you are not the coordinator',
       'get_project_info names the coordinator; ask it to hand the role over', 'team-permissions'
FROM projects
WHERE project_id = :project_id AND coordinator IS NOT :me;

-- @refuse_missing_successor
SELECT 'RECIPIENT_NOT_FOUND' AS refusal,
       printf('only a member can coordinate, and "%s" is none', :to_agent),
       'get_project_info lists the members'
WHERE NOT EXISTS (SELECT 1 FROM members WHERE project_id = :project_id AND agent = :to_agent);

-- @hand_over
UPDATE projects SET coordinator = :to_agent WHERE project_id = :project_id
RETURNING project_id,
          iif(:me = :to_agent, '{}', json_object(:me, 'contributor', :to_agent, 'coordinator'))
          AS [role_changes{}];

-- @my_totals
SELECT json_quote(:me) AS [client_id{}], json_quote(:me) AS [agent_name{}],
       count(*) AS total_projects, ifnull(sum(unread), 0) AS total_unread_messages
FROM members
WHERE agent = :me;

-- @my_projects
SELECT project_id, project_name, agent AS agent_name, role, is_online AS [online?],
       unread AS unread_messages, unread > 0 AS [has_unread?]
FROM roster
WHERE agent = :me
ORDER BY project_id;
