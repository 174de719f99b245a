from . import validation as validation
from ._definition.features import PERCEPTUAL as PERCEPTUAL
from ._definition.features import Feature as Feature
from ._definition.features import available_features as available_features
from ._definition.features import register_feature as register_feature
from ._definition.learned import Learned as Learned
from ._evaluate.correlate import Correlation as Correlation
from ._evaluate.correlate import correlate as correlate
from ._evaluate.evaluate import evaluate as evaluate
from ._evaluate.evaluation import Evaluation as Evaluation
from ._metric.details.difference import Rp2Difference as Rp2Difference
from ._metric.details.difference import rp2_difference as rp2_difference
from ._metric.details.measure import rp2_details as rp2_details
from ._metric.details.result import Rp2Details as Rp2Details
from ._metric.structural import structural_rp2 as structural_rp2
from ._metric.window_features import window_features as window_features
from ._model.fit import MulfrFit as MulfrFit
from ._model.fit import fit_mulfr as fit_mulfr
from ._model.stats import SufficientStats as SufficientStats
from ._report.pictures.plots import plot_fit as plot_fit
from ._report.pictures.plots import plot_map as plot_map

__version__: str
