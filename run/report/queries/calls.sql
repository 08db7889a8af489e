SELECT duration_of((SELECT time_us FROM records WHERE id = tool_calls.id) - ?4) AS at,
       tool, path, coalesce(result, 'unfinished') AS result, code,
       duration_of(duration_ms * 1000) AS duration
FROM tool_calls
WHERE run = ?1
ORDER BY id;
