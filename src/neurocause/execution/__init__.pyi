from .cache import cache_contents as cache_contents
from .cache import cache_folder as cache_folder
from .cache import clear_cache as clear_cache
from .parallel import run_tasks as run_tasks
