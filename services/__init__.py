"""The five services. Each is a plain typed class, and none imports another."""
