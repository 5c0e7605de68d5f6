"""The travelling salesman problem. A stop is the user's index, and a city is the search's."""
