"""The dynamic-programming model: exact win probabilities at any score."""
