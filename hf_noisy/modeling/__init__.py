"""The model side: wrappers, heads, collation, sampling and configs. It knows nothing of the user's files."""
