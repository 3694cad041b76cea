from .cleaning import clean as clean
from .cleaning import join_runs as join_runs
from .grid import Grid as Grid
from .motion import framewise_displacement as framewise_displacement
from .t1 import AlignedT1 as AlignedT1
from .t1 import preprocess_t1 as preprocess_t1
from .volume import Volume as Volume
