"""Counts how letters and signs follow each other in code, for the redactor.

Usage: python infra/text_model.py FOLDER... > functions/lib/core/src/redact/text_model.txt

Each row of the output is a context, a space, and one digit in base 36 for each thing that may come
next. The digit is its cost in half bits. `randomness.rs` describes the rows and their order.
The committed table was counted in about 450 Rust crates, npm, and Python's standard library.
"""

import itertools
import math
import re
import string
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {
    ".c",
    ".go",
    ".java",
    ".js",
    ".md",
    ".py",
    ".rs",
    ".sh",
    ".toml",
    ".ts",
    ".yaml",
    ".yml",
}
MAX_FILE_CHARS = 20_000
MIN_VALUE_CHARS = 6
# A rarer word is likely to be random.
MIN_WORD_COUNT = 3
# `_` is the start or the end of a word.
LETTERS = "_" + string.ascii_lowercase
# The edge of a value; a word in lower case, with a capital, in upper case; a number; each sign.
KINDS = "eaAU0" + string.punctuation
PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|.")
ENCODED = re.compile(r"[A-Za-z0-9+/]{32}|[0-9a-fA-F]{8}")


def values(folders: list[str]) -> Iterator[set[str]]:
    """For each file, the pieces between its spaces, and those between its quotes."""
    for path in sorted(path for folder in folders for path in Path(folder).rglob("*")):
        if path.suffix in SUFFIXES and path.is_file():
            text = path.read_text(errors="replace")[:MAX_FILE_CHARS]
            pieces = text.split() + re.findall(r"[\"'`]([^\s\"'`]+)[\"'`]", text)
            yield {
                it
                for it in pieces
                if len(it) >= MIN_VALUE_CHARS
                and it.isascii()
                and it.isprintable()
                and not ENCODED.search(it)
            }


def kind(part: str) -> str:
    if part.isalpha():
        return "a" if part.islower() else "U" if part.isupper() else "A"
    return "0" if part.isdigit() else part


def row(
    counts: dict[str, float], context: str, options: str, prior: list[float], weight: float
) -> list[float]:
    """The chance of each option after a context. With few counts, it stays close to `prior`."""
    seen = [counts.get(context + option, 0) for option in options]
    total = sum(seen) + weight
    return [(count + weight * chance) / total for count, chance in zip(seen, prior, strict=True)]


def show(context: str, chances: list[float]) -> None:
    digits = string.digits + string.ascii_lowercase
    print(context, "".join(digits[min(round(-2 * math.log2(chance)), 28)] for chance in chances))


def main() -> None:
    files = Counter[str]()
    for pieces in values(sys.argv[1:]):
        files.update(pieces)
    words, kinds = Counter[str](), Counter[str]()
    for piece in files:
        parts = PART.findall(piece)
        words.update(part.lower() for part in parts if part.isalpha())
        kinds.update(
            first + second for first, second in itertools.pairwise(["e", *map(kind, parts), "e"])
        )

    # The root keeps the most common words from hiding all others.
    letters: dict[str, float] = {}
    for word, count in words.items():
        if count < MIN_WORD_COUNT:
            continue
        padded = f"__{word}_"
        for at in range(len(padded) - 2):
            for gram in (padded[at : at + 3], padded[at + 1 : at + 3]):
                letters[gram] = letters.get(gram, 0) + math.sqrt(count)

    for first, second in itertools.product(LETTERS, repeat=2):
        after_one = row(letters, second, LETTERS, [1 / len(LETTERS)] * len(LETTERS), 20)
        show(first + second, row(letters, first + second, LETTERS, after_one, 60))
    for context in KINDS:
        show(f"={context}", row(dict(kinds), context, KINDS, [1 / len(KINDS)] * len(KINDS), 20))


if __name__ == "__main__":
    main()
