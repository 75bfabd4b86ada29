"""What a customer pays. All amounts are in cents."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: int
    quantity: int


def total(items: list[Item]) -> int:
    return sum(item.price * item.quantity for item in items)
