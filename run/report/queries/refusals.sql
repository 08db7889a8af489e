-- The MCP server refuses some calls itself, which leaves no event.
WITH refusals(id, op, path, program, rule) AS (
    SELECT id, op, path, program, rule FROM denials WHERE run = ?1 AND id BETWEEN ?2 AND ?3
    UNION ALL
    SELECT id, 'call', path, tool, rule FROM tool_calls
    WHERE run = ?1 AND result = 'denied'
      AND NOT EXISTS (SELECT 1 FROM denials WHERE call = tool_calls.id)
)
SELECT path, rule, count(*) AS times,
       replace(group_concat(DISTINCT op), ',', ', ') AS operations,
       substr(replace(group_concat(DISTINCT program), ',', ', '), 1, 200) AS programs,
       reason_of(rule) AS reason,
       -- A remedy is meant to be pasted, so only a name that needs no quoting goes into it.
       iif(path GLOB '*[^a-zA-Z0-9._+/:@-]*' OR path IS NULL, remedy_of(rule),
           replace(remedy_of(rule), ' --allow PATH', ' --allow ' || path)) AS remedy
FROM refusals
GROUP BY path, rule
ORDER BY min(id);
