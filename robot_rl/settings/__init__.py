"""From YAML and the command line to typed settings."""

FORMAT_VERSION = 1  # Of config.yaml and task files, and of the JSON files in a run.
