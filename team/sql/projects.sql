-- @refuse_existing_project
SELECT 'PROJECT_EXISTS' AS refusal, printf('project "%s" exists', project_id),
       'call join_project, or choose another id'
FROM projects
WHERE project_id = :project_id;

-- @refuse_too_many_projects
SELECT 'TOO_MANY_PROJECTS' AS refusal, printf('there are %d projects already', $max_projects),
       'delete one that is finished, or ask the user to, with wardfs team'
WHERE (SELECT count(*) FROM projects) >= $max_projects;

-- @add_project
INSERT INTO projects (project_id, name, description, created_by, created_at, bytes)
VALUES (:project_id, :name, :description, :me, now(), bytes_of(:body))
RETURNING project_id, created_by AS agent_name,
          iif(:me IS NULL, 'Created. Call join_project to take part.',
              'Created. You are its coordinator.') AS message;

-- @add_context
INSERT INTO contexts SELECT :project_id, :body WHERE :body NOT NULL;

-- @project_exists
SELECT 1 FROM projects WHERE project_id = :project_id;

-- @project
SELECT project_id, name, description, created_at, created_by, coordinator AS coordinator_agent,
       archived_at NOT NULL AS [archived?], archived_at,
       iif(archived_at IS NULL, NULL, created_by) AS archived_by, archive_reason,
       '1.0' AS schema_version, context AS [context{}]
FROM projects LEFT JOIN contexts USING (project_id)
WHERE project_id = :project_id;

-- @coordinator
SELECT json_quote(coordinator) AS [coordinator{}] FROM projects WHERE project_id = :project_id;

-- @projects
SELECT project_id, name, description, created_at, created_by, coordinator AS coordinator_agent,
       archived_at NOT NULL AS [archived?]
FROM projects
ORDER BY project_id
LIMIT -1 OFFSET ifnull(:offset, 0);

-- @refuse_ownerless_project
SELECT 'NO_CREATOR_DEFINED' AS refusal,
       printf('project "%s" has no creator, so no agent may end it', project_id),
       'ask the user to delete it, with wardfs team', 'team-permissions'
FROM projects
WHERE project_id = :project_id AND created_by IS NULL;

-- @refuse_foreign_project
SELECT 'DELETE_PERMISSION_DENIED' AS refusal,
       printf('only its creator, "%s", may end this project', created_by),
       'ask that agent, or the user; leave_project takes only you out', 'team-permissions'
FROM projects
WHERE project_id = :project_id AND created_by != :me;

-- @archive_project
UPDATE projects
SET archived_at = ifnull(archived_at, now()), archive_reason = ifnull(:reason, archive_reason)
WHERE project_id = :project_id
RETURNING project_id, 'Archived. It can still be read.' AS message;

-- @close_project
-- So that it cannot grow while it is deleted in slices.
UPDATE projects SET archived_at = now() WHERE project_id = :project_id AND archived_at IS NULL;

-- @delete_project
DELETE FROM projects WHERE project_id = :project_id
RETURNING project_id, 'Deleted, with its messages and resources.' AS message;
