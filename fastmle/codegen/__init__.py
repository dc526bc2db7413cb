"""From a traced NumPy function to machine code: trace, differentiate, separate, lower, emit, cache."""
