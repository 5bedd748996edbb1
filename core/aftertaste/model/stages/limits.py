"""The shapes that the search tries, and the largest that can be asked for."""

SEARCHED_CLASSES = SEARCHED_STAGES = 8
MOST_CLASSES = MOST_STAGES = 20
