"""Reads past orders."""

from sqlite3 import Connection


def count_orders(db: Connection, customer: str) -> int:
    rows = db.execute("SELECT COUNT(*) FROM orders WHERE customer = ?", (customer,))
    return int(rows.fetchone()[0])
