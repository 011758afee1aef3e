"""Checks that warn or raise. Only `duplicates` and `identifiers` remove anything."""
