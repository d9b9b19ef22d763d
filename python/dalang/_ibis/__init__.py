"""The Ibis backend. Ibis finds it by an entry point, as ibis.dalang.

backend.py has the tables and the running of expressions, compiler.py makes SQL of an expression with the help of
spellings.py and dialect.py, and types.py converts types and results.
"""

from .backend import Backend, backend_of

__all__ = ["Backend", "backend_of"]
