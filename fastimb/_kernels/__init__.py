"""Compiled loops. They know NumPy arrays and nothing of estimators or containers.

Every kernel is serial, releases the GIL, allocates nothing and fills arrays that it is given;
`_engine.threads` runs them side by side. `jit` alone decides how they are compiled and cached.
"""
