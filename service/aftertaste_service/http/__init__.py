"""What any route needs: keys, bodies, limits, problems, paging, logs and metrics."""
