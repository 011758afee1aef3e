"""Nuisance models for covariates, series and censoring, and their score contributions."""
