"""From texts, their vectors, noisy labels and any answers to a posterior over each true label. It needs no torch.

A "label" is one choice: a row's class, a word's tag, or whether one class of a row's set applies. Labels are flat
arrays in row order, with −100 where one is missing. docs/teacher.md describes the methods.
"""

from .answers import AllowedClasses, restricted
from .base import Teacher, load_teacher
from .lesson import Lesson
from .outputs.classes import ClassTeacher
from .outputs.sets import SetTeacher
from .outputs.tags import TagTeacher
from .votes import prepare_with_sources

__all__ = [
    "AllowedClasses",
    "ClassTeacher",
    "Lesson",
    "SetTeacher",
    "TagTeacher",
    "Teacher",
    "load_teacher",
    "prepare_with_sources",
    "restricted",
]
