"""The teacher's tuned numbers, each with its reason. The weights of the evidence are fitted to a run's data.

The modules keep only limits on time and memory, the optimisers' schedules, guards against dividing by nothing, wide
priors on what is fitted, and the thresholds by which `sources.csv` words its findings.
"""

from dataclasses import dataclass


@dataclass
class TeacherConfig:
    """Of every teacher. The first three are sizes, which trade time for accuracy."""

    # The regressions are solved exactly on this many rows, which takes about a second, and on half as many answered
    # ones beside them. So that a rare class is not lost in a large file, each class first gets a quota of them.
    basis: int = 4000
    quota: int = 100
    # No answer is judged by evidence that saw its fold. More folds cost time, and gain little.
    folds: int = 5

    # Enough rows to outvote a few wrong labels, and few enough to be of one class.
    neighbours: int = 20
    # The likelihood of a class that an answer rules out. Reviewers slip too.
    slip: float = 1e-3
    # An opinion never makes a class less likely than this share of 1 / K, since it may simply not know the class.
    floor: float = 0.15

    # Consistent mistakes look like the truth, so without answers their rate cannot be fitted. Against them a label
    # makes its class e^1.4, or 4, times as likely.
    label_weight: float = 1.4
    # The other rows are half able to recognise a class when this many are in it. In a class of one row they cannot,
    # and its label gets this much more weight, unless a text whose n-grams have this cosine stands in another class.
    few_rows: float = 5
    small_class_weight: float = 5.0
    twins: float = 0.9

    # What is expected of each weight before the answers speak, which decides while they are few.
    of_label: float = 2.0
    of_corrections: float = 2.0
    of_opinions: float = 1.4
    of_mean_opinion: float = 0.4
    # A weight's standard deviation as a share of what is expected of it, and the least that it is.
    doubt: float = 0.75
    least_doubt: float = 0.5

    # A short fine-tuning underfits soft targets, so they are the posterior raised to this power.
    sharpness: float = 2


@dataclass(frozen=True)
class VotesConfig:
    """Of the models of sources."""

    # So many votes move a source halfway from what is expected of it. With fewer, its figures would be mostly luck.
    few_votes: float = 10
    # It takes so many rows to show more than its accuracy: which classes it is given, or whom it copies.
    many_votes: int = 50
    # What is expected of a rule, and of any other source. People keep the rules that they have seen to be precise.
    rule_precision: float = 0.9
    accuracy: float = 0.75
    # The share of a class's rows, or of the entities, that a list or a set of rules is taken to miss.
    missed: float = 0.4
    # The chance of what a source all but rules out: an entity that complete tags lack, or a class that gets no share.
    stray: float = 0.05

    # The weight of evidence that partly repeats other evidence: an abstention, or a tagger that learned the votes.
    echo: float = 0.5
    # The text is never quite independent of the votes, so in checking the sources' weights only so many rows count.
    witnessed_rows: int = 100
    # Two sources are near copies if they disagree less than this share of how often they do with the others.
    near: float = 0.2
    # For sets, the correlation between annotators' mistakes, by which each further vote on a row counts for less.
    shared_mistakes: float = 0.1

    # Rounds of expectation–maximisation. Many more let sources that share a mistake explain it as the truth. Rules
    # leave most rows to the texts, whose opinions take longer to spread.
    rounds: int = 3
    rounds_with_rules: int = 8
    # Rules cover some classes better than others, so each new estimate moves the classes' shares only this far.
    shares_step: float = 0.25
    # Rules read the text too, so they cannot tell how far to trust n-grams, embeddings and neighbours. Each gets its
    # whole weight once it explains so large a share of the entropy of their votes.
    opinions_with_rules: tuple[float, ...] = (0.8, 1.6, 0.4)
    explained: float = 0.25


@dataclass(frozen=True)
class TagsConfig:
    """Of the taggers."""

    # The length of a word's embedding, beside features of its spelling that are 1 each.
    embedding_length: float = 5
    # With fewer of the name-like words untagged, the tags are complete. With more, most are not meant to be tagged.
    untagged_names: tuple[float, float] = (0.15, 0.55)
    # Beside a list's tag, the odds of another type. Lists know names better than their types.
    other_type: float = 0.2
    # The odds of a tag that seems ruled out, such as one that cuts a run of capitalised words into two names.
    unlikely: float = 0.01
    # A reviewed word teaches a tagger as much as so many others, whose tags are only believed.
    answer_weight: float = 3


CONFIG, VOTES, TAGS = TeacherConfig(), VotesConfig(), TagsConfig()
