"""The teacher's tuned numbers. Every other weight and rate is fitted to a run's own data."""

from dataclasses import dataclass


@dataclass
class TeacherConfig:
    # The regressions are solved exactly on this many rows, which takes about a second, and on half as many answered
    # ones beside them. So that a rare class is not lost in a large file, each class first gets a quota of them.
    basis: int = 4000
    quota: int = 100
    # Enough rows to outvote a few wrong labels, and few enough to be of one class.
    neighbours: int = 20
    # No answer is judged by evidence that saw its fold. More folds cost time, and gain little.
    folds: int = 5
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


CONFIG = TeacherConfig()
