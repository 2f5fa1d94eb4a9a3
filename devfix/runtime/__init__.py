"""Lives in the user's process, so it imports only the standard library, torch and `devfix.trace`."""
