"""What every method stands on: rows, classes, targets, draws, plans and threads.

A method reads a `Dataset` and returns a `Plan`, a description of its output. It never sees the
user's container and never makes an output row, so one implementation serves every container.
"""
