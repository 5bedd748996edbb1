"""Tables in, figures out: shared by the report and the dashboard."""
