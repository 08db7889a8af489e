SELECT duration_of(?5 - ?4) AS duration,
       duration_of((?5 - ?4) / 2) AS halfway,
       count(*) AS events,
       count(*) FILTER (WHERE op = 'read' AND result = 'ok') AS reads,
       count(*) FILTER (WHERE result = 'denied') AS refused,
       count(*) FILTER (WHERE op = 'lost') AS gaps,
       (SELECT count(*) FROM records WHERE kind = 'call' AND run = ?1) AS toolCalls
FROM events
WHERE run = ?1 AND id BETWEEN ?2 AND ?3;
