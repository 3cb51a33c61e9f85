"""The subcommands of `hilum`, one module each."""
