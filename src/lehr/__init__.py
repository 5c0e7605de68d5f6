"""Simulated annealing at compiled speed, with nothing to tune."""

from lehr.api import maximize, minimize, solve
from lehr.comparison import Comparison, compare
from lehr.core.result import InconsistentProblem, Interrupted, Result, Status
from lehr.formats.captcha import grey_histogram
from lehr.methods.anneal import Anneal
from lehr.methods.genetic import Genetic
from lehr.methods.hill_climb import HillClimb
from lehr.methods.tempering import Tempering
from lehr.plots import animate, plot
from lehr.problems.bqm.problem import QUBO, Ising, MaxCut
from lehr.problems.custom.check import check
from lehr.problems.custom.problem import Problem
from lehr.problems.function.problem import Function
from lehr.problems.model.problem import Model
from lehr.problems.tsp.problem import TSP
from lehr.problems.unmix.problem import Unmix

__all__ = [
    "QUBO",
    "TSP",
    "Anneal",
    "Comparison",
    "Function",
    "Genetic",
    "HillClimb",
    "InconsistentProblem",
    "Interrupted",
    "Ising",
    "MaxCut",
    "Model",
    "Problem",
    "Result",
    "Status",
    "Tempering",
    "Unmix",
    "animate",
    "check",
    "compare",
    "grey_histogram",
    "maximize",
    "minimize",
    "plot",
    "solve",
]
