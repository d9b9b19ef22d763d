SELECT 'window' AS kind, window_start::text AS start, k, count(*) AS n, sum(v) AS total
FROM tumble(deduplicate('@in/', t, '1 hour', k, t, lateness => '1 minute'), t, '1 hour', lateness => '1 minute')
GROUP BY window_start, k
UNION ALL
SELECT 'session', window_start::text, k, count(*), sum(v)
FROM session('@in/', t, '1 hour', k, lateness => '1 minute')
GROUP BY window_start, k
