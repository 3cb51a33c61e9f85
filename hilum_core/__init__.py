"""The ground: reading, the report, errors, and running models."""
