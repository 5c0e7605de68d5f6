"""User-defined problems: subclasses of `Problem`."""
