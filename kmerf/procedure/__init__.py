"""Settings, and the execution of a permutation test under a design."""
