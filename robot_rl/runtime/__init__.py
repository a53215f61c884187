"""What the commands do: record, train and evaluate."""
