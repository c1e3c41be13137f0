"""Arrays in, arrays out: no Trainer and no files.

Every noise matrix is `T[true, given]`, with rows that sum to 1. Every `p_wrong` is high for a suspect label.
"""
