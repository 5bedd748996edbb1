"""The dashboard at `/` and the API's manual at `/docs`."""
