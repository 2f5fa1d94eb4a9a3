"""Makes the report from the findings and the runs."""
