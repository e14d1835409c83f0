"""All that a fit found, as plain data, and its views: attributes, file, JSON and verdict."""
