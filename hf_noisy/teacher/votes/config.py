"""The tuned numbers of the models of votes and of tags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VotesConfig:
    """All else in those models is fitted to a run's own data."""

    # So many votes move a source halfway from what is expected of it. With fewer, its figures would be mostly luck.
    few_votes: float = 10
    # What is expected of a rule, and of any other source. People keep the rules that they have seen to be precise.
    rule_precision: float = 0.9
    accuracy: float = 0.75
    # Rounds of expectation–maximisation. Many more let sources that share a mistake explain it as the truth. Rules
    # leave most rows to the texts, whose opinions take longer to spread.
    rounds: int = 3
    rounds_with_rules: int = 8
    # Rules read the text too, so they cannot tell how far to trust n-grams, embeddings and neighbours. Each gets its
    # whole weight once it explains so large a share of the entropy of their votes.
    opinions_with_rules: tuple[float, ...] = (0.8, 1.6, 0.4)
    explained: float = 0.25

    # The weight of a tagger's opinion beside a vote or a given tag. It learned from them, so it is not independent.
    tagger_weight: float = 0.5
    # The share of entities that tags are taken to miss: those from one list, and those that look complete.
    missed: float = 0.4
    missed_if_complete: float = 0.05
    # Beside a list's tag, the odds of another prefix and of another type. Lists know names better than their types.
    other_prefix: float = 0.05
    other_type: float = 0.2
    # Where names are missed, two neighbouring words with capitals are this much less likely to be two spans than one.
    split_name: float = 0.01
    # A reviewed word teaches a tagger as much as so many others, whose tags are only believed.
    answer_weight: float = 3


VOTES = VotesConfig()
