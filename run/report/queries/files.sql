-- What was changed comes first, and what lies near the root before what lies deep or in a .git.
WITH touches(path, op) AS (
    SELECT path, op FROM events
    WHERE run = ?1 AND id BETWEEN ?2 AND ?3 AND op = 'read' AND result = 'ok'
    UNION ALL
    SELECT path, iif(op IN ('copy', 'link'), 'read', op) FROM changes
    WHERE run = ?1 AND id BETWEEN ?2 AND ?3 AND op <> 'close'
    UNION ALL
    SELECT path2, op FROM changes
    WHERE run = ?1 AND id BETWEEN ?2 AND ?3 AND op IN ('rename', 'exchange', 'link', 'copy')
)
SELECT path, count(*) FILTER (WHERE op = 'read') AS reads,
       replace(group_concat(DISTINCT nullif(op, 'read')), ',', ', ') AS operations
FROM touches
GROUP BY path
ORDER BY '/' || path GLOB '*/.git/*', operations IS NULL,
         length(path) - length(replace(path, '/', '')), path;
