"""The errors that users are meant to read."""


class WorldEvalError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class CheckpointError(WorldEvalError):
    """One checkpoint cannot be evaluated, and the others can. The message is a clause about it."""
