"""One trainer per method, on a base that owns what they share."""
