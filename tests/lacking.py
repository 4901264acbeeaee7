"""Finding what a run would compute first, without computing it."""

import pytest

from worldeval.flows.evaluate import assess
from worldeval.store import Store
from worldeval.tasks.run import open_run


class LackingError(Exception):
    pass


def first_entry(config):
    def needs(store, stage, path):
        if not path.exists():
            raise LackingError(path)

    try:
        with pytest.MonkeyPatch.context() as patch, open_run(config) as run:
            patch.setattr(Store, "needs", needs)
            assess(run)
    except LackingError as lack:
        return lack.args[0]
