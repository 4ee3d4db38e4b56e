"""Playing matches, and checking that their runs can be trusted."""
