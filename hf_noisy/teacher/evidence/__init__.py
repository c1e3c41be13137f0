"""What the rows say of each label, without having seen it."""
