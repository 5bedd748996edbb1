"""The analyses as one page, each judged against a control."""
