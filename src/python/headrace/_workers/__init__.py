"""Processes that answer requests, for Python code that holds the GIL or is unsafe on threads.

`process` is the parent's side and `child` the worker's. They talk over a `channel`, and large
arrays come back in the shared memory of `blocks`. `stage` puts workers behind a map.
"""
