"""The database: studies, who sent them, and API keys."""
