-- The team's statements. See ../transaction.h for their parameters, and for how one refuses a request.

-- @roster
CREATE TEMP VIEW roster AS
SELECT members.*, projects.name AS project_name, workspace,
       iif(agent IS coordinator, 'coordinator', 'contributor') AS role,
       NOT is_away AND is_alive(agents.id) AS is_online
FROM members
JOIN projects USING (project_id)
LEFT JOIN agents ON agents.name = agent;

-- @success
SELECT TRUE AS [success?];

-- @refuse_loose_json
-- These go into others' results as they are, so they must be strictly what they claim to be.
SELECT 'VALIDATION_ERROR' AS refusal, 'a value is not strict JSON',
       'look for a number such as 01 or 1., or an unescaped control character'
WHERE NOT json_valid(ifnull(:body, '0'))
   OR NOT json_valid(ifnull(:metadata, '0'))
   OR NOT json_valid(ifnull(:labels, '0'));

-- @refuse_missing_project
SELECT 'PROJECT_NOT_FOUND' AS refusal, printf('there is no project "%s"', :project_id),
       'check the id with list_projects, or call create_project'
WHERE :project_id NOT IN (SELECT project_id FROM projects);

-- @refuse_if_archived
SELECT 'PROJECT_ARCHIVED' AS refusal, printf('project "%s" is archived', project_id),
       'its messages and resources can still be read; go on in another project'
FROM projects
WHERE project_id = :project_id AND archived_at NOT NULL;

-- @refuse_outsider
SELECT 'NOT_A_MEMBER' AS refusal, printf('you are not a member of "%s"', :project_id),
       'call join_project first', 'team-permissions'
WHERE NOT EXISTS (SELECT 1 FROM members WHERE project_id = :project_id AND agent = :me);

-- @note_activity
-- Once a second is enough, and spares most looks into an empty inbox their only write.
UPDATE members SET last_seen = now()
WHERE project_id = :project_id AND agent = :me AND substr(last_seen, 1, 19) != substr(now(), 1, 19);
