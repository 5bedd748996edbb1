"""What the catalogue says about an item: its categories, and the words of its name."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Floats, Longs, Nums

Matrix = sparse.csr_array

_WORD_OR_END = re.compile(r"\w+|\0")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Tags:
    """A sparse matrix of items, and the unknown item, by tags: first `categories` categories, then `vocabulary`.

    An item's categories share a length of 1. The vocabulary holds checksums of the words that two or more items have.
    """

    starts: Longs
    nums: Nums
    values: Floats
    categories: int
    vocabulary: Longs

    @classmethod
    def of(cls, categories: Categories, names: Sequence[str] | None) -> Tags:
        owners, words = _words(names if names is not None else ())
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

    def updated(self, trained: tuple[str, ...], categories: Categories, new_names: Sequence[str]) -> Tags:
        """With today's categories, and the names of the items that came since. Tags unseen in training are dropped."""
        items = len(self.starts) - 2
        new = _word_matrix(*_words(new_names), categories.items - items + 1, self.vocabulary)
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


def _words(names: Sequence[str]) -> tuple[Longs, Longs]:
    """Each word's item, and its checksum. One pass over one text is several times faster than one a name."""
    text = "\0".join([name[:_LONGEST_NAME].replace("\0", " ") for name in names]).casefold()
    words = np.fromiter(map(zlib.crc32, map(str.encode, _WORD_OR_END.findall(text))), np.int64)
    ends = words == zlib.crc32(b"\0")
    pairs = np.sort(ends.cumsum()[~ends] << 32 | words[~ends])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return pairs >> 32, pairs & (2**32 - 1)


def _word_matrix(owners: Longs, words: Longs, rows: int, vocabulary: Longs) -> Matrix:
    places = np.searchsorted(vocabulary, words)
    known = np.append(vocabulary, -1)[places] == words
    entries = (owners[known], places[known])
    return Matrix((np.ones(known.sum(), np.float32), entries), shape=(rows, len(vocabulary)))
