"""What one request may ask for. Each limit is well above real use, and is checked before the work is done."""

BODY_BYTES = 32 * 2**20
NESTING = 16
BATCH = 50_000  # ratings or items in one body
BODY_VALUES = 2_000_000  # each takes 60 bytes or more once parsed, however short it was
VALUES = 60_000  # in one row of a batch, or in the rest of a body
PAIRS = 10_000  # predictions in one body
LIST = 10_000  # ids in one filter
CATEGORIES = 1_000  # in one filter or on one item
PAGE = 1_000
DEPTH = 10_000  # how far a ranked list can be paged
TEXT = 10_000  # characters in a name
REVIEW = 100_000  # characters
ASPECTS = 100  # on one rating
