"""What the catalogue says about an item: its categories, the words of its name, and its attributes."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.values import Attribute

Matrix = sparse.csr_array

_WORD_OR_END = re.compile(r"\w+|\0")
_LONGEST_NAME = 120
# Above its 32 bits of checksum, an entry of the vocabulary says what it is of.
WORD, TEXT, NUMBER = range(3)
_ENTRY_BITS = 34
_BANDS_A_DOUBLING = 3
_MOST_OF_A_LIST = 20

# By item number.
type Attributes = Sequence[Mapping[str, Attribute]]


@dataclass(frozen=True)
class Tags:
    """A sparse matrix of items, and the unknown item, by tags: first `categories` categories, then `vocabulary`.

    An item's categories share a length of 1. The vocabulary holds checksums of the words, and of the attributes'
    values, that two or more items have.
    """

    starts: Longs
    nums: Nums
    values: Floats
    categories: int
    vocabulary: Longs

    @classmethod
    def of(cls, categories: Categories, names: Sequence[str] | None, attributes: Attributes | None = None) -> Tags:
        owners, words = _entries(() if names is None else names, attributes or ())
        vocabulary, uses = np.unique(words, return_counts=True)
        vocabulary = vocabulary[uses >= 2]
        return cls._join(
            categories, categories.names, _word_matrix(owners, words, categories.items + 1, vocabulary), vocabulary
        )

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(
            (self.values, self.nums, self.starts), shape=(len(self.starts) - 1, self.categories + len(self.vocabulary))
        )

    @property
    def kinds(self) -> Longs:
        """WORD, TEXT or NUMBER for each entry of the vocabulary."""
        return self.vocabulary >> 32

    def updated(
        self, trained: tuple[str, ...], categories: Categories, new_names: Sequence[str], new_attributes: Attributes
    ) -> Tags:
        """With today's categories, and the items that came since. Tags unseen in training are dropped."""
        items = len(self.starts) - 2
        new = _word_matrix(*_entries(new_names, new_attributes), categories.items - items + 1, self.vocabulary)
        words = Matrix(sparse.vstack([self.matrix[:items, self.categories :], new]))
        return self._join(categories, trained, words, self.vocabulary)

    @classmethod
    def _join(cls, categories: Categories, trained: tuple[str, ...], words: Matrix, vocabulary: Longs) -> Tags:
        counts = np.diff(categories.starts)
        values = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
        starts = np.append(categories.starts, categories.starts[-1])
        member = Matrix((values, categories.nums, starts), shape=(categories.items + 1, len(categories.names)))
        num_of = {name: num for num, name in enumerate(trained)}
        pairs = np.array(
            [(n, num_of[name]) for n, name in enumerate(categories.names) if name in num_of], np.int64
        ).reshape(-1, 2)
        renumber = Matrix(
            (np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(len(categories.names), len(trained))
        )
        both = Matrix(sparse.hstack([Matrix(member @ renumber), words], format="csr"))
        both.sort_indices()
        return cls(
            both.indptr.astype(np.int64),
            both.indices.astype(np.int32),
            both.data.astype(np.float32),
            len(trained),
            vocabulary,
        )


def _entries(names: Sequence[str], attributes: Attributes) -> tuple[Longs, Longs]:
    """Each word or value that an item has, once: the item, and the entry."""
    # One pass over one text is several times faster than one a name.
    text = "\0".join([name[:_LONGEST_NAME].replace("\0", " ") for name in names]).casefold()
    words = np.fromiter(map(zlib.crc32, map(str.encode, _WORD_OR_END.findall(text))), np.int64)
    ends = words == zlib.crc32(b"\0")
    of_value = cache(lambda name, value: tuple(_value_entries(name, value)))
    values = [
        item << _ENTRY_BITS | entry
        for item, own in enumerate(attributes)
        for name, given in own.items()
        # Flags such as `in_stock` come and go, and say nothing of taste.
        if not isinstance(given, bool)
        for value in (given[:_MOST_OF_A_LIST] if isinstance(given, list) else (given,))
        for entry in of_value(name, value)
    ]
    pairs = np.sort(np.append(ends.cumsum()[~ends] << _ENTRY_BITS | words[~ends], np.array(values, np.int64)))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return pairs >> _ENTRY_BITS, pairs & (2**_ENTRY_BITS - 1)


def _value_entries(name: str, value: str | float) -> Iterator[int]:
    """A number is its band on a logarithmic scale, which suits a price, and itself, which suits a year."""
    if isinstance(value, str):
        yield TEXT << 32 | zlib.crc32(f"{name}={value}".casefold().encode())
        return
    yield NUMBER << 32 | zlib.crc32(f"{name}={float(value)}".encode())
    if value > 0:
        yield NUMBER << 32 | zlib.crc32(f"{name}~{math.floor(_BANDS_A_DOUBLING * math.log2(value))}".encode())


def _word_matrix(owners: Longs, words: Longs, rows: int, vocabulary: Longs) -> Matrix:
    places = np.searchsorted(vocabulary, words)
    known = np.append(vocabulary, -1)[places] == words
    entries = (owners[known], places[known])
    return Matrix((np.ones(known.sum(), np.float32), entries), shape=(rows, len(vocabulary)))
