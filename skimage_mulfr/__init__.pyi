from ._model.stats import SufficientStats as SufficientStats
