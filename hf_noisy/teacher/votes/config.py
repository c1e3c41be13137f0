"""The tuned numbers of the models of votes and of tags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VotesConfig:
    """All else in those models is fitted to a run's own data."""

    # So many votes move a source halfway from what is expected of it. With fewer, its figures would be mostly luck.
    few_votes: float = 10
    # What is expected of a rule before anything is known. People keep the rules that they have seen to be precise.
    rule_precision: float = 0.9
    # Rounds of expectation–maximisation. Many more let sources that share a mistake explain it as the truth.
    rounds: int = 3
    # The weight of a tagger's opinion beside a vote or a given tag. It learned from them, so it is not independent.
    text_weight: float = 0.5
    # The share of entities that tags are taken to miss: those from one list, and those that look complete.
    missed: float = 0.4
    missed_if_complete: float = 0.05


CONFIG = VotesConfig()
