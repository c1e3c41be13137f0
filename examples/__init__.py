"""The three models of Jin et al., as modules of your own would be written."""
