"""The subcommands of `followrig`."""
