"""Mirror descent and regularised ERM on convex losses."""
