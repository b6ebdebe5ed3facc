class BadEvent(Exception):
    """An event that cannot be taken. The message names the field and the cause."""


class TooLarge(BadEvent):
    pass
