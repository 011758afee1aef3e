"""Regression estimates that accompany the tests of terms, pairs and samples' columns."""
