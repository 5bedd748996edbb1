"""The one error type whose message is written for users."""


class AftertasteError(Exception):
    """Something that the user can put right. Commands and routes show the message without a traceback."""
