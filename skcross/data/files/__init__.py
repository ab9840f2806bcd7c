"""Tables in and out of files.

A format's reader finds the wanted columns and returns their cells as an Arrow table. `values` and
`times` then give the cells their meaning, in the same way for every format.
"""
