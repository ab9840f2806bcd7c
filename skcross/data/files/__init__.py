"""Tables in and out of files.

A format's reader finds the wanted columns and returns their cells as an Arrow table. `rows` then
gives the cells their meaning, in the same way for every format.
"""
