"""Knockout draws, and each player's probability of reaching each round."""
