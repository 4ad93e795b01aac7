"""A column's mean, and so an average effect."""

import numpy as np

from mixexp.estimands.base import Values
from mixexp.estimands.outcome import TargetEstimand, require_numbers
from mixexp.estimands.subject import Subject
from mixexp.probability.conditionals import Target, is_log_mapped
from mixexp.probability.rows import Answer
from mixexp.support.arrays import Floats


class Mean(TargetEstimand):
    def summary(self, target: Target, rows: Floats) -> Answer:
        require_numbers(target.column, "mean")
        return target.means(rows)

    def answers(self, subject: Subject) -> Values:
        found, columns = super().answers(subject), subject.data.columns
        if is_log_mapped(columns[self.place(columns)]):  # its predictive mean is infinite
            for values in found.values():
                values[0] = np.median(values[1 : 1 + subject.density.draws]) + 0 * values[0]
        return found
