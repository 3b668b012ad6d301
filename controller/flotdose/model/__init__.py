"""The PSO-PLS engine, which sees matrices and knows nothing of plants."""
