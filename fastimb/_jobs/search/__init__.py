"""The search of a pool that is too large to hold, a part at a time."""
