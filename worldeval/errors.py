"""The one error that users are meant to read."""


class WorldEvalError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""
