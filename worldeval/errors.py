"""The errors that users are meant to read."""


class WorldEvalError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class CheckpointError(WorldEvalError):
    """One checkpoint cannot be evaluated, and the others can. The message is a clause about it."""


class UnsafeError(CheckpointError):
    """What it answers would endanger a robot."""

    def __init__(self, kind: str, evidence: str) -> None:
        super().__init__(evidence)
        self.kind = kind

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.kind, str(self))
