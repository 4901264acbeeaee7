"""Judges that do not look."""

import random
from collections.abc import Iterator

from worldeval.judges import Question
from worldeval.judges.nobody import Nobody
from worldeval.records import Verdict


class Yes(Nobody):
    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        return (Verdict("success", "", "yes") for _ in questions)


class Coin(Nobody):
    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        tosses = (random.Random(each.video.name).choice(["success", "failure"]) for each in questions)
        return (Verdict(each, "", "coin") for each in tosses)
