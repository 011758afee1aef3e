"""Validation and encoding of the user's data, in one pass.

The stages are `Table` (converted), `ArgumentTables` (rows aligned), `Dataset` (numeric) and
`EncodedDataset` (usable rows, as features and a response).
"""
