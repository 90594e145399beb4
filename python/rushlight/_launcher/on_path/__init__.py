"""The folder that the launcher puts on the path of child processes."""
