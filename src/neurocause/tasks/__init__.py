"""What is predicted: a class, a number, or the time to an event."""

from neurocause.tasks.classification import Classification
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import Task

__all__ = ["Classification", "Regression", "Survival", "Task"]
