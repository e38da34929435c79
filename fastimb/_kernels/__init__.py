"""Compiled loops. They know NumPy arrays and nothing of estimators or containers.

Every kernel is serial, releases the GIL, allocates nothing and fills arrays that it is given;
`_engine.threads` runs them side by side. `jit` alone decides how they are compiled.

Words used here and in `neighbors`:

pool     the rows that may be neighbours
lane     one element of a SIMD vector
panel    LANES rows, transposed: a vector for each axis
tile     the panels of one leaf of the kd-tree, or of one list of the inverted file
stretch  as much of a tile as is filtered before the limits are brought up to date
word     the 2 or 4 quantised coordinates that one lane multiplies at once
filter   a cheap lower bound on distance; what it passes is ranked by the true distance
mutual   a search of the pool's own rows that meets a pair once, and offers each to the other
reach    a query's search radius in a filter's coordinates, with every error bound added
"""
