"""Alembic's scripts. They run whenever the database is opened."""
