"""A module for each family of classes, with its ``TAGS`` and any ``CONVERSIONS``.

Every module here is imported when a file is saved or loaded, so a conversion imports the classes
that it needs in its own body.
"""
