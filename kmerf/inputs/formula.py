"""Evaluation of a formula to the tables x, y and covariates."""

import ast
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmerf.inputs.conversion.types import FormulaVariable, Table
from kmerf.support.messages import DataError, DataTypeError, format_value, join_truncated

_FORM_HINT = 'must have the form "y ~ a + b", or "y ~ a + b | age + sex" with covariates.'
_DESIGN_HINT = "For groups, use strata(g), cluster(id) or (1 | id)."
_QUOTED_NAME = re.compile(r"""\bQ\(\s*(['"])(.*?)\1\s*\)""")
# lme4's random intercept, with any random slopes: (1 | id) or (1 + time | id).
_RANDOM_EFFECT = re.compile(r"(?<![\w`])\(\s*1\s*(?:\+[^|()~]*)?\|\|?([^|()~]+)\)")
# The special terms of R's survival package, and the design argument that each one sets.
_GROUP_TERMS = {"strata": "strata", "cluster": "clusters"}
# Formulaic's transforms that estimate parameters, which one missing value would make NaN.
_FITTED_TRANSFORMS = ("scale", "center", "standardize", "poly", "bs", "cr", "cs", "cc")

type Columns = dict[str, pd.Series]


class FormulaTables(NamedTuple):
    """A formula's tables, and the term of each column of x."""

    x: Table
    y: Table | None
    design: list[Table]
    terms: list[str]


class _Factor(NamedTuple):
    """A variable of a formula, the columns that it reads, and its code if it is computed."""

    name: str
    column_names: tuple[str, ...]
    code: CodeType | None = None

    @property
    def design_argument(self) -> str | None:
        """The argument that ``strata(g)`` or ``cluster(id)`` sets."""
        return _GROUP_TERMS.get(self.name.partition("(")[0]) if self.code else None


type _Term = tuple[_Factor, ...]


class _SurvivalTimes(NamedTuple):
    """The value of ``Surv(time, event)`` or ``Surv(start, stop, event)``."""

    time: ArrayLike
    event: ArrayLike
    entries: list[ArrayLike]


def evaluate_formula(
    formula: str,
    data: Table,
    reserved_names: list[Hashable],
    has_y: bool,
    make_lag_keys: Callable[[list[Table]], pd.DataFrame],
) -> FormulaTables:
    """Evaluate each part of `formula`, which has no left side if `has_y`.

    A dot expands to the columns that no other part reads, except `reserved_names`. No design
    matrix is built: x has each variable once, and lists the interactions among them. Given the
    formula's groups, `make_lag_keys` returns each row's series codes and, last, its time.
    """
    from formulaic.transforms import TRANSFORMS

    if data.is_sparse:
        raise DataTypeError("A formula needs a data frame, not a sparse matrix. Pass x and y.")
    columns = {str(name): column for name, column in data.cells.items()}
    if len(columns) < len(data.names):
        repeated = join_truncated(
            map(format_value, data.names[data.names.astype(str).duplicated()])
        )
        raise DataError(f"A formula needs distinct column names, but data repeats {repeated}.")
    text = _replace_random_effects(_QUOTED_NAME.sub(r"`\2`", formula))
    terms_by_part = _parse_terms(text, columns, [])
    explicit_parts = list(map(_list_variables, terms_by_part))
    parts = list(explicit_parts)
    groups = [f for part in terms_by_part for term in part for f in term if f.design_argument]
    reserved_names = [*reserved_names, *(name for f in groups for name in f.column_names)]
    left, _, right = text.partition("~")
    if has_y and left.strip():
        raise DataTypeError(f'y is given twice. Omit it from the formula, as in "~{right}".')
    if not (has_y or left.strip()):
        raise DataError(
            f"The formula {format_value(formula)} {_FORM_HINT} With no left side, pass both y and "
            "data."
        )
    if _has_dot(text, columns):
        # Parsing is slow for wide data, and the left side seldom has a dot.
        for index in range(0 if _has_dot(left, columns) else 1, len(parts)):
            others = [factor for part in (*parts[:index], *parts[index + 1 :]) for factor in part]
            used = {*map(str, reserved_names), *(n for f in others for n in f.column_names)}
            free_names = [name for name in columns if name not in used]
            terms_by_part[index] = _parse_terms(text, columns, free_names)[index]
            parts[index] = _list_variables(terms_by_part[index])
    if not (has_y or parts[0]):
        raise DataError(f"The left side of the formula {format_value(formula)} has no columns.")
    functions = {
        **TRANSFORMS,
        **{name: partial(_transform_nonmissing, TRANSFORMS[name]) for name in _FITTED_TRANSFORMS},
        "C": _make_categorical,
        "Q": columns.get,
        "Surv": _make_survival_times,
    }
    design = list(_evaluate_groups(list(dict.fromkeys(groups)), functions, data))
    functions["lag"] = partial(_shift_within_series, partial(make_lag_keys, list(design)))
    (y, _), (x, factor_by_name), (covariates, _), *_ = (
        _evaluate_factors(name, factors, {factor.name for factor in explicit}, functions, data)
        for name, factors, explicit in zip(
            ("y", "x", "covariates"), [*parts, []], [*explicit_parts, []], strict=False
        )
    )
    x = replace(x, interactions=_list_interactions(terms_by_part[1], factor_by_name))
    design += [covariates] * any(parts[2:])
    return FormulaTables(x, y if parts[0] else None, design, _label_terms(factor_by_name))


def _replace_random_effects(formula: str) -> str:
    """Rewrite ``(1 | id)`` as ``cluster(id)``."""
    groups = {group.strip() for group in _RANDOM_EFFECT.findall(formula)}
    if len(groups) > 1 or any("/" in group for group in groups):
        raise DataError(
            f"A formula supports one grouping of random effects; got {', '.join(sorted(groups))}. "
            "For nested groups, name only the outermost, as in (1 | school)."
        )
    return _RANDOM_EFFECT.sub(lambda match: f"cluster({match[1].replace(':', ',')})", formula)


def _list_variables(terms: list[_Term]) -> list[_Factor]:
    return list(dict.fromkeys(f for term in terms for f in term if not f.design_argument))


def _list_interactions(
    terms: list[_Term], factor_by_name: dict[str, _Factor]
) -> tuple[tuple[FormulaVariable, ...], ...]:
    main_effects = {term[0] for term in terms if len(term) == 1}

    def describe_variable(factor: _Factor) -> FormulaVariable:
        names = tuple(name for name, source in factor_by_name.items() if source == factor)
        names = names or factor.column_names  # C(c) replaced the plain c.
        label = names[0] if names == factor.column_names else factor.name
        return FormulaVariable(label, names, factor in main_effects)

    return tuple(
        tuple(map(describe_variable, term))
        for term in sorted(terms, key=len)
        if len(term) > 1 and not any(factor.design_argument for factor in term)
    )


def _evaluate_groups(
    factors: list[_Factor], functions: dict[str, Any], data: Table
) -> Iterator[Table]:
    """Yield the tables of strata and of clusters. Several columns are crossed."""
    functions = functions | dict.fromkeys(_GROUP_TERMS, lambda *groups: np.array(groups, object).T)
    for name in _GROUP_TERMS.values():
        if members := [factor for factor in factors if factor.design_argument == name]:
            table = _evaluate_factors(name, members, set(), functions, data)[0]
            names = pd.Index([column for factor in members for column in factor.column_names])
            names = names if len(names) == len(table.names) else table.names
            yield replace(table, cells=table.cells.set_axis(names, axis=1), names=names)


def _has_dot(formula: str, columns: Columns) -> bool:
    """Return True if `formula` has a dot. Also check its names, even those after a minus."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = list(tokenize(formula))
    _require_columns((t.token for t in tokens if t.kind == t.Kind.NAME and t.token != "."), columns)
    return any(token.token == "." for token in tokens)


def _require_columns(names: Iterable[str], columns: Columns) -> None:
    for name in names:
        if name not in columns:
            raise DataError(
                f"The formula names {format_value(name)}, but data has only "
                f"{join_truncated(map(format_value, columns), 8)}."
            )


def _parse_terms(formula: str, columns: Columns, dot_names: list[str]) -> list[list[_Term]]:
    """Return the terms of the left side, of the right side, and of what follows a bar."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        parsed: Any = Formula.from_spec(
            formula, ordering="none", context={"__formulaic_variables_available__": dot_names}
        )
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        hint = _DESIGN_HINT if "`|`" in reason else "Put names with spaces or signs in `backticks`."
        raise DataError(
            f"The formula {format_value(formula)} cannot be parsed: {reason} {hint}"
        ) from None
    left = getattr(parsed, "lhs", ())
    if hasattr(parsed, "lhs"):
        right = parsed.rhs
    else:
        right = parsed if isinstance(parsed, SimpleFormula) else parsed.root
    right_parts = right if isinstance(right, tuple) else (right,)
    if len(right_parts) > 2 or (left and isinstance(left, tuple)):
        raise DataError(f"The formula {format_value(formula)} {_FORM_HINT} {_DESIGN_HINT}")
    parts = [[term.factors for term in part] for part in (left, *right_parts)]
    factors = {
        factor: _Factor(factor.expr, (factor.expr,))
        if factor.eval_method.value == "lookup"
        else _compile_factor(factor.expr, columns)
        for factor in dict.fromkeys(factor for part in parts for term in part for factor in term)
        if factor.eval_method.value != "literal"
    }
    return [[tuple(factors[f] for f in term if f in factors) for term in part] for part in parts]


def _compile_factor(expression: str, columns: Columns) -> _Factor:
    """Compile `expression` with each column name replaced by a lookup."""
    column_names = []

    def make_lookup(name: str) -> ast.expr:
        column_names.append(name)
        return ast.parse(f"Q({name!r})", mode="eval").body

    class LookupTransformer(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return make_lookup(node.id) if node.id in columns else node

        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            dotted = ast.unparse(node)  # Such as Sepal.Length, without backticks.
            return make_lookup(dotted) if dotted in columns else self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> ast.AST:
            if not isinstance(function := node.func, ast.Name):
                return self.generic_visit(node)
            if function.id == "Q":
                return make_lookup(ast.literal_eval(node.args[0]))
            if function.id == "offset":
                raise DataError(f"A formula cannot contain {expression}. Adjust for it: y ~ a | w.")
            node.func = ast.Constant(None)  # A column named C or scale does not shadow it.
            self.generic_visit(node)
            node.func = function
            return node

    source = re.sub(r"`([^`]*)`", lambda quoted: f"Q({quoted[1]!r})", expression)
    tree = ast.fix_missing_locations(LookupTransformer().visit(ast.parse(source, mode="eval")))
    _require_columns(column_names, columns)
    code = compile(tree, "<formula>", "eval")
    return _Factor(expression, tuple(dict.fromkeys(column_names)), code)


def _make_categorical(values: ArrayLike, *contrasts: object, **options: object) -> pd.Series:
    """Implement ``C``. Contrasts do not affect a tree."""
    return pd.Series(values).astype("category").cat.as_unordered()


def _make_survival_times(*columns: Any, **named_columns: Any) -> _SurvivalTimes:
    """Implement R's ``Surv``, in which a status of 1 or 2 means censored or observed."""
    columns += tuple(named_columns.pop(n) for n in ("time", "time2", "event") if n in named_columns)
    if named_columns or len(columns) not in (2, 3):
        raise ValueError("Surv takes (time, event) or (start, stop, event).")
    *entries, time, event = columns
    is_one_based = set(pd.Series(event).dropna()) in ({1, 2}, {2})
    return _SurvivalTimes(time, event - 1 if is_one_based else event, entries)


def _transform_nonmissing(
    transform: Callable[..., Any], values: ArrayLike, *arguments: object, **options: object
) -> pd.Series | pd.DataFrame:
    """Apply `transform` to the values that are not missing, and return NaN for the others."""
    column = pd.Series(values)
    present = column.reset_index(drop=True).dropna().astype(float)
    result = transform(present, *arguments, **options)
    result = getattr(result, "__wrapped__", result)
    container = pd.DataFrame if isinstance(result, dict) or np.ndim(result) == 2 else pd.Series
    return container(result, present.index).reindex(range(len(column))).set_axis(column.index)


def _shift_within_series(
    make_keys: Callable[[], pd.DataFrame], data: ArrayLike, offset: int = 1
) -> pd.Series:
    """Implement ``lag``: the value `offset` rows earlier in time, within the row's series."""
    column, keys = pd.Series(data), make_keys().dropna()
    *series, time = keys.columns
    ordered = keys.sort_values(time, kind="stable")
    values = column.reset_index(drop=True)[ordered.index]
    shifted = values.groupby([ordered[code] for code in series]).shift(offset)
    return shifted.reindex(range(len(column))).set_axis(column.index)


def _evaluate_factors(
    argument_name: str,
    factors: list[_Factor],
    explicit_factors: set[str],
    functions: dict[str, Any],
    data: Table,
) -> tuple[Table, dict[str, _Factor]]:
    """Return a part's table, and the factor of each column."""
    index, columns, factor_by_name = data.cells.index, dict[str, pd.Series](), dict[str, _Factor]()
    for factor in factors:
        try:
            value = eval(factor.code, dict(functions)) if factor.code else None
            if isinstance(value, _SurvivalTimes):
                frame = pd.DataFrame(
                    dict(enumerate([value.event, value.time, *value.entries])), index
                )
                time_name = getattr(value.time, "name", None) or "time"
                frame.columns = ["event", time_name, *["entry"] * len(value.entries)]
                if len(factors) > 1 and argument_name == "y":
                    raise ValueError("it must be the whole left side.")
                return Table(argument_name, frame, frame.columns, data.index, is_survival=True), {}
            if factor.code:
                new_columns = _name_columns(factor, getattr(value, "__wrapped__", value), index)
            else:
                new_columns = {factor.name: functions["Q"](factor.name)}
        except Exception as error:
            raise DataError(
                f"The formula's {factor.name} does not give a column: {error}"
            ) from None
        columns |= new_columns
        factor_by_name |= dict.fromkeys(new_columns, factor)
    explicit = frozenset(n for n, f in factor_by_name.items() if f.name in explicit_factors)
    frame = pd.DataFrame(columns, index=index)
    return Table(
        argument_name, frame, frame.columns, data.index, explicit_names=explicit
    ), factor_by_name


def _label_terms(factor_by_name: dict[str, _Factor]) -> list[str]:
    """Return each column's term. Factors of the same columns share a term."""
    labels: dict[Hashable, dict[str, None]] = {}
    for name, factor in factor_by_name.items():
        label = name if name in factor.column_names else factor.name
        labels.setdefault(factor.column_names or factor.name, {})[label] = None
    return [" + ".join(labels[f.column_names or f.name]) for f in factor_by_name.values()]


def _name_columns(factor: _Factor, value: Any, index: pd.Index) -> Columns:
    if isinstance(value, dict) or np.ndim(value) == 2:
        block = pd.DataFrame(value, index).items()
        return {f"{factor.name}[{number}]": column for number, (_, column) in enumerate(block, 1)}
    column = pd.Series(value, index=index)
    # C(c) replaces the plain c that a dot included.
    is_recoded = re.match(rf"C\(`?{re.escape(str(column.name))}`?[,)]", factor.name)
    return {str(column.name) if is_recoded else factor.name: column}
