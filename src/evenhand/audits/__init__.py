"""Is it unfair? Group audits, hiring audits and the metric tree."""
