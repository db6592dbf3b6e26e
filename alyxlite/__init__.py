"""The project: settings, routes, the command line and the embedded services."""
