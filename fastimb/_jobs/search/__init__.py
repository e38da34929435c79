"""The search of a pool that is not in memory, a block or a partition at a time."""
