-- @resource_exists
SELECT 1 FROM resources WHERE project_id = :project_id AND resource_id = :resource_id;

-- @refuse_missing_resource
SELECT 'RESOURCE_NOT_FOUND' AS refusal, printf('there is no resource "%s"', :resource_id),
       'check the id with list_resources'
WHERE :resource_id NOT IN (SELECT resource_id FROM resources WHERE project_id = :project_id);

-- @refuse_two_sources
SELECT 'VALIDATION_ERROR' AS refusal, '"content" and "source_path" cannot be combined',
       'leave one of them out'
WHERE :body NOT NULL AND :source_path NOT NULL;

-- @refuse_update_of_nothing
SELECT 'RESOURCE_NOT_FOUND' AS refusal, printf('there is no resource "%s" to update', :resource_id),
       'leave the etag out to create it'
WHERE :etag NOT NULL
  AND :resource_id NOT IN (SELECT resource_id FROM resources WHERE project_id = :project_id);

-- @refuse_missing_permissions
SELECT 'NO_PERMISSIONS_DEFINED' AS refusal, 'a new resource needs permissions',
       printf('give permissions such as {"read": ["*"], "write": ["%s"]}', :me)
WHERE :permissions IS NULL
  AND :resource_id NOT IN (SELECT resource_id FROM resources WHERE project_id = :project_id);

-- @refuse_too_many_resources
SELECT 'TOO_MANY_RESOURCES' AS refusal,
       printf('the project has %d resources already', $max_resources),
       'call delete_resource on one that is no longer needed'
WHERE (SELECT count(*) FROM resources
       WHERE project_id = :project_id AND resource_id != :resource_id) >= $max_resources;

-- @refuse_reader
SELECT 'READ_PERMISSION_DENIED' AS refusal, printf('you may not read "%s"', resource_id),
       'permissions never change; ask for a copy that names you', 'team-permissions'
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id
  AND NOT EXISTS (SELECT 1 FROM json_each(permissions, '$.read') WHERE atom IN (:me, '*'));

-- @refuse_writer
SELECT 'WRITE_PERMISSION_DENIED' AS refusal, printf('you may not change "%s"', resource_id),
       'permissions never change; store yours under another id', 'team-permissions'
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id
  AND NOT EXISTS (SELECT 1 FROM json_each(permissions, '$.write') WHERE atom IN (:me, '*'));

-- @refuse_stale_etag
SELECT 'ETAG_MISMATCH' AS refusal,
       printf('"%s" exists, and its etag is now %s', resource_id, etag),
       'call get_resource, merge your change, and store it with that etag'
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id AND etag IS NOT :etag;

-- @add_resource
-- A new one starts out empty, and is then updated like any other. Nothing else sets permissions.
INSERT INTO resources (project_id, resource_id, created_by, created_at, updated_at, etag, bytes,
                       size_bytes, permissions, name, content)
SELECT :project_id, :resource_id, :me, now(), '', '', 0, 0, :permissions, '', ''
WHERE :etag IS NULL;

-- @set_content
UPDATE resources
SET content = :body, source_path = :source_path,
    size_bytes = iif(:body IS NULL, ifnull(:size_bytes, 0), bytes_of(:body))
WHERE project_id = :project_id AND resource_id = :resource_id
  AND (:body NOT NULL OR :source_path NOT NULL);

-- @set_manifest
UPDATE resources
SET updated_at = now(), etag = lower(hex(randomblob(8))), name = :name,
    description = ifnull(:description, description), mime_type = ifnull(:mime_type, mime_type),
    bytes = $row_bytes + bytes_of(permissions) + bytes_of(ifnull(:description, description))
            + iif(source_path IS NULL, size_bytes, bytes_of(source_path))
WHERE project_id = :project_id AND resource_id = :resource_id;

-- @report_stored
-- Not in a RETURNING clause, where SQLite 3.40 gets "IS NULL" wrong.
SELECT resource_id, etag, iif(source_path IS NULL, 'inline', 'file_reference') AS storage_type,
       permissions AS [permissions{}]
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id;

-- @manifest
SELECT resource_id, project_id, name, description, created_by, created_at, updated_at, etag,
       mime_type, size_bytes, source_path, permissions AS [permissions{}]
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id;

-- @content
SELECT content FROM resources WHERE project_id = :project_id AND resource_id = :resource_id;

-- @resources
SELECT resource_id, project_id, name, description, created_by, created_at, updated_at, etag,
       mime_type, size_bytes, source_path, permissions AS [permissions{}]
FROM resources
WHERE project_id = :project_id
  AND EXISTS (SELECT 1 FROM json_each(permissions, '$.read') WHERE atom IN (:me, '*'))
ORDER BY resource_id
LIMIT -1 OFFSET ifnull(:offset, 0);

-- @refuse_foreign_resource
SELECT 'DELETE_PERMISSION_DENIED' AS refusal,
       printf('only its creator may delete "%s"', resource_id),
       'ask the agent that stored it first', 'team-permissions'
FROM resources
WHERE project_id = :project_id AND resource_id = :resource_id AND created_by != :me;

-- @delete_resource
DELETE FROM resources WHERE project_id = :project_id AND resource_id = :resource_id
RETURNING resource_id, 'Deleted.' AS message;
