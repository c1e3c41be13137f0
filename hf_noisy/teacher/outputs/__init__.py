"""The teachers of classes, sets and tags, which give the same arrays."""
