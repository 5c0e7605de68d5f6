"""Tables of stops: coordinates or distance matrices, with their labels and units."""
