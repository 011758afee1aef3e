"""A formula's interaction terms, as indices of the columns that they multiply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kmerf.inputs.conversion.types import FormulaVariable
from kmerf.inputs.encoded_dataset import Interactions, InteractionTerm
from kmerf.inputs.encoding.columns import NumericTable, join_columns
from kmerf.support.messages import DataError


@dataclass(frozen=True)
class FormulaInteractions:
    """The interaction `terms` by label, and the table of `variables` that they index."""

    variables: NumericTable
    terms: dict[str, InteractionTerm]

    def select(self, labels: Sequence[str]) -> Interactions:
        """Test the terms `labels`, adjusted for those that do not contain any of them."""
        tested = {label: self.terms[label] for label in labels}
        adjusted = [
            term
            for term in self.terms.values()
            if not any(set(part) <= set(term) for part in tested.values())
        ]
        return Interactions(tested, tuple(adjusted))

    def join_other_columns(self, tables: list[NumericTable]) -> dict[str, NumericTable]:
        """Return the columns of `tables` that are not `variables`, as the design's covariates."""
        if not tables:
            return {}
        table = join_columns("covariates", tables)
        shared = table.find_shared_columns(self.variables)
        others = [column for column in range(len(table.names)) if column not in shared]
        return {"covariates": table.select(others)} if others else {}


def encode_interactions(
    terms: Sequence[Sequence[FormulaVariable]],
    x: NumericTable,
    adjusted_columns: set[int],
) -> tuple[FormulaInteractions, list[str]]:
    """Return the interactions, and the labels of those whose main effects are all adjusted for."""
    names = list(dict.fromkeys(n for term in terms for v in term for n in v.column_names))
    columns = x.names.get_indexer_for(names).tolist()
    adjusted_names = set(x.names[sorted(adjusted_columns)])
    indexed, isolated_labels = {}, []
    for term in terms:
        is_adjusted = [adjusted_names.issuperset(v.column_names) for v in term]
        _require_main_effects(term, is_adjusted)
        label = ":".join(variable.label for variable in term)
        indexed[label] = tuple(tuple(map(names.index, v.column_names)) for v in term)
        isolated_labels += [label] * all(is_adjusted)
    variables = replace(x.select(columns), warning_messages=())
    return FormulaInteractions(variables, indexed), isolated_labels


def _require_main_effects(term: Sequence[FormulaVariable], is_adjusted: list[bool]) -> None:
    labels = [variable.label for variable in term]
    absent = [
        variable.label
        for variable, is_covariate in zip(term, is_adjusted, strict=True)
        if not (variable.is_main_effect or is_covariate)
    ]
    if not absent:
        return
    product, outer = ":".join(labels), [label for label in labels if label not in absent]
    nesting_hint = (
        f" If {absent[0]} is nested in {' and '.join(outer)}, its rows are not independent: write "
        f"y ~ {' + '.join(outer)} + cluster({absent[0]}), or cluster({', '.join(labels)}) if its "
        "labels repeat."
    )
    raise DataError(
        f"The formula has {product} without the main effect of {' or '.join(absent)}. Write "
        f"y ~ {' * '.join(labels)} to test the main effects too, or "
        f"y ~ {product} | {' + '.join(labels)} to test the interaction alone."
        + nesting_hint
        * bool(outer)
    )
