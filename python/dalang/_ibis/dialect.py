"""How sqlglot writes dalang's SQL, which is PostgreSQL's with some of DuckDB's."""

from __future__ import annotations

from typing import Any

import sqlglot.expressions as sge
from sqlglot import transforms
from sqlglot.dialects import Postgres

# sqlglot would translate the functions that it knows. So a piece of SQL is a call of one that it cannot know: this
# mark, and then a format with a field for each argument.
_MARK = "\0"
_NEEDS_PARENTHESES = (sge.Binary, sge.Predicate, sge.Not, sge.Neg, sge.BitwiseNot)


def spelled(pattern: str, *arguments: Any) -> Any:
    """Return SQL by a pattern such as "strpos({0}, {1})". One that is no single operand has its own parentheses."""
    return sge.Anonymous(this=_MARK + pattern, expressions=[*map(sge.convert, arguments)])


def verbatim(text: str) -> Any:
    return spelled(text.replace("{", "{{").replace("}", "}}"))


def listed(arguments: Any, separator: str = ", ") -> Any:
    arguments = list(arguments)
    return spelled(separator.join(["{}"] * len(arguments)), *arguments)


class Dalang(Postgres):
    class Generator(Postgres.Generator):
        TRANSFORMS = {  # noqa: RUF012 - sqlglot declares it
            **Postgres.Generator.TRANSFORMS,
            sge.Select: transforms.preprocess([transforms.eliminate_semi_and_anti_joins]),
        }

        def anonymous_sql(self, expression: Any) -> str:
            if not expression.name.startswith(_MARK):
                return str(super().anonymous_sql(expression))
            return str(expression.name[1:].format(*map(self._operand, expression.expressions)))

        def _operand(self, expression: Any) -> str:
            text = self.sql(expression)
            return f"({text})" if isinstance(expression, _NEEDS_PARENTHESES) or text.startswith("-") else str(text)
