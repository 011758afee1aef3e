"""The permutations of y that a design allows, and the split into training and test rows."""
