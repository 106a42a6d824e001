"""Pure steps that add the rows of Valuebetennis, the feed, to the cleaned results."""
