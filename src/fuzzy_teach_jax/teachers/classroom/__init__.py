"""Teachers who show one example to a whole classroom."""

from .base import ClassroomTeacher, ToFarthest
from .directions import BlindClassroom, Classroom
from .numerical import NumericalClassroom

__all__ = ["BlindClassroom", "Classroom", "ClassroomTeacher", "NumericalClassroom", "ToFarthest"]
