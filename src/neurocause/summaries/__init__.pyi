from .facts import Sentence as Sentence
from .facts import as_text as as_text
from .summarizer import Summaries as Summaries
from .summarizer import Summarizer as Summarizer
