"""What a method works with: a `Dataset`, and a `Search` that answers whole questions about it.

Everything here is in memory. `_jobs` subclasses `Dataset`, `Search` and `Pool` for stored tables.
"""
