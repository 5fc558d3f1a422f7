"""Model-labelled things in the kitchens, and the programs that fit and measure the search for them."""
