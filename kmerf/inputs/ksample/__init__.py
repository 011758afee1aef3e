"""Datasets for k-sample and pairwise tests."""
