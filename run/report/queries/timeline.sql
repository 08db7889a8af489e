-- Three lanes of 120 slices of the run's time. Each lane has its own scale.
WITH marks(lane, id) AS (
    SELECT 'read', id FROM events
    WHERE run = ?1 AND id BETWEEN ?2 AND ?3 AND op = 'read' AND result = 'ok'
    UNION ALL
    SELECT 'changed', id FROM changes WHERE run = ?1 AND id BETWEEN ?2 AND ?3
    UNION ALL
    SELECT 'refused', id FROM denials WHERE run = ?1 AND id BETWEEN ?2 AND ?3
), slices AS (
    SELECT lane, (time_us - ?4) * 120 / (?5 - ?4 + 1) AS slice, count(*) AS events
    FROM marks JOIN records USING (id)
    GROUP BY slice, lane
)
SELECT lane, slice, events, duration_of((?5 - ?4) * slice / 120) AS at,
       round(0.2 + 0.7 * events / max(events) OVER (PARTITION BY lane), 2) AS height
FROM slices;
