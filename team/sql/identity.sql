-- A name is either given by the person or claimed in a join.

-- @refuse_taken_name
-- A claim must not open another agent's inbox. So it gets only a name that is new, or that was
-- claimed in the same place by a run that has ended: an agent that was restarted.
SELECT 'AGENT_NAME_TAKEN' AS refusal, printf('the name "%s" is another agent''s', name),
       'choose another name, or have the user give it with --agent', 'team-identity'
FROM agents
WHERE name = :me COLLATE NOCASE
  AND (is_given OR name != :me OR is_jailed != ? OR workspace != ? OR is_in_use(id));

-- @refuse_lost_name
SELECT 'AGENT_NAME_TAKEN' AS refusal,
       printf('the user has given the name "%s" to another agent', name),
       'ask the user to restart this server with another name, using --agent', 'team-identity'
FROM agents
WHERE name = :me AND is_given;

-- @arrive
INSERT INTO agents (name, is_given, is_jailed, workspace, arrived_at) VALUES (:me, ?, ?, ?, now())
ON CONFLICT (name) DO UPDATE
SET is_given = excluded.is_given, is_jailed = excluded.is_jailed, workspace = excluded.workspace,
    arrived_at = now()
RETURNING id;
