-- SQLite takes a bare column, here the path, from the row that min() chose.
SELECT duration_of(min(time_us) - ?4) AS at, program, pid, path,
       count(*) FILTER (WHERE op = 'read' AND result = 'ok') AS reads,
       count(*) FILTER (WHERE EXISTS (SELECT 1 FROM changes WHERE id = records.id)) AS changes,
       count(*) FILTER (WHERE result = 'denied') AS refused
FROM records
WHERE kind = 'event' AND run = ?1 AND id BETWEEN ?2 AND ?3
GROUP BY pid, program
ORDER BY min(time_us);
