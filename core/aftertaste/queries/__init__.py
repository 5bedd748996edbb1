"""Each question is answered once, here, for the routes, the dashboard, the library and the exports."""
