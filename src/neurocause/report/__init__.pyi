from .methods import methods_paragraph as methods_paragraph
from .network_figures import chord_plot as chord_plot
from .network_figures import matrix_plot as matrix_plot
