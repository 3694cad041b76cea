from .cohort import Cohort as Cohort
from .cohort import Scan as Scan
from .cohort import Schema as Schema
from .columns import Column as Column
from .descriptions import Description as Description
from .load import load_cohort as load_cohort
