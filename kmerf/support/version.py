"""The package version, which each result records."""

VERSION = "0.2.0"
