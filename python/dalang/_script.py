"""SQL statements. The engine cuts a script into them, and each then runs as one job."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dalang_worker import row

from . import _plan
from ._data import Output, Table
from ._engine import JobError
from ._plan import Node

if TYPE_CHECKING:
    from ._session import Session


class Script:
    """Statements that have been parsed."""

    def __init__(self, session: Session, text: str, values: Sequence[object], views: Mapping[str, Any]) -> None:
        session._check_open()
        self._session = session
        self._views = {name: session._table_of(view)._node for name, view in views.items()}
        self._values = _plan.value_of(values)
        request = {"sql": text, "values": self._values, "storedViews": session._views}
        answer = session._engine.ask("POST", "/v1/scripts", json.dumps(request).encode())
        self._statements: list[dict[str, Any]] = json.loads(answer)["statements"]
        self.writes = any(statement["kind"] == "writing" for statement in self._statements)

    def run(self) -> list[row.Row]:
        """Run them all, and return the rows of the last."""
        rows: list[row.Row] = []
        for statement in self._statements:
            rows = self._run(statement)
        return rows

    def run_to_result(self) -> Table | None:
        """Run them all but a last query, which is returned. Return None if the last gives no table."""
        if not self._statements:
            return None
        *others, last = self._statements
        for statement in others:
            self._run(statement)
        if last["kind"] not in ("writing", "definition") and not last["explains"]:
            return Table(self._session, self._node(last))
        plans = self._run(last)
        return self._session.sql("SELECT $1::text AS plan", plans[0][0]) if plans else None

    def _node(self, statement: Mapping[str, Any]) -> Node:
        op = "write_statement" if statement["kind"] == "writing" else "statement"
        names = self._session._names_in(statement["sql"], stored=statement.get("storedViews"))
        fields = {"sql": statement["sql"], "n": statement["line"], "values": self._values, "views": list(self._views)}
        return Node(op, list(self._views.values()), **fields, **names)

    def _run(self, statement: Mapping[str, Any]) -> list[row.Row]:
        try:
            rows = _run(self._session, statement, self._node(statement))
        except JobError as error:
            if len(self._statements) == 1:
                raise
            stopped = (
                f"The script stopped at the statement in line {statement['line']}. Those before it have been done."
            )
            raise JobError(f"{error}\n{stopped}") from None
        if statement["kind"] == "definition":
            self._session._views = statement.get("storedViews", self._session._views)
        return rows


def _run(session: Session, statement: Mapping[str, Any], node: Node) -> list[row.Row]:
    rows: list[row.Row] = []
    output = Output(session, node) if statement["kind"] == "writing" else Table(session, node).into(rows)
    if statement["kind"] == "definition":
        session.explain(output)
        return []
    if not statement["explains"]:
        session.run(output)
        return rows
    if statement["analyzes"]:
        for _ in session._frames(output):
            pass
    report = session.last_report() if statement["analyzes"] else session.explain(output)
    return [row.make(("plan",), (repr(report),))]
