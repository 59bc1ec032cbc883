"""A folder that installs edgeosr on a board with no internet."""
