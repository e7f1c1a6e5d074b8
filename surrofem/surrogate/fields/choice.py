"""The default where there are fields: for each response, the field model or `auto`, whichever validates better."""

from dataclasses import replace

import numpy as np

from surrofem.surrogate.bayes.learners import Auto
from surrofem.surrogate.bayes.process import Blend, Process
from surrofem.surrogate.fields.learner import FieldModel
from surrofem.surrogate.fields.predictor import FieldPredictor
from surrofem.surrogate.learner import Predictor, Training
from surrofem.surrogate.scoring.metrics import counting_rows

EXACT = 1e-6  # a field that misses by less than this share of the response's range needs no rival


class FieldOrScalar(FieldModel):
    """Both models give their leave-one-out errors without refitting. Cross-validation repeats the choice."""

    wanted: tuple[str, ...] | None = None  # the responses worth the comparison; by default all

    def fit(self, data: Training, rng: np.random.Generator) -> FieldPredictor:
        model, rows, left_out = self._fit(data, rng)
        rng = rng.spawn(1)[0]
        single = np.sort(rows[np.unique(data.settings[rows], return_index=True)[1]])
        if left_out and len(single) < len(rows):  # a run whose twin stays in is not left out
            _, places, left_out = self._fit(data.rows(single), rng)
            rows = single[places]
        scalars = {}
        for name in (name for name in left_out if self.wanted is None or name in self.wanted):
            alone = data.alone(name)
            compared = alone.rows(rows)
            if np.abs(left_out[name] - compared.targets[:, 0]).max() <= EXACT * np.ptp(compared.targets):
                continue
            rival = Auto().fit(compared, rng)
            assert isinstance(rival, Process | Blend)
            # An error from n runs is uncertain by about 1 / sqrt(n) of itself. Within twice that, the field wins.
            if _error(compared, rival.left_out()) * np.exp(2 / np.sqrt(len(rows))) < _error(compared, left_out[name]):
                scalars[name] = rival if len(rows) == len(data) else Auto().fit(alone, rng)
        return _with_scalars(model, scalars) if scalars else model


def _error(data: Training, predicted: np.ndarray) -> float:
    """The geometric mean of the RMS error of the scored rows, which may be few, and the mean error of all."""
    misses = np.abs(predicted - data.targets[:, 0])
    scored = misses[counting_rows(data.targets[:, 0], data.holds)]
    return float(np.sqrt(np.sqrt(np.mean(np.square(scored if len(scored) else misses))) * misses.mean()))


def _with_scalars(model: FieldPredictor, scalars: dict[str, Predictor]) -> FieldPredictor:
    learned = tuple(
        replace(
            field,
            kinds={name: kind for name, kind in field.kinds.items() if name not in scalars},
            reach={name: reach for name, reach in field.reach.items() if name not in scalars},
        )
        for field in model.learned
    )
    note = f"the field model validates worse for {', '.join(scalars)}"
    return replace(model, learned=learned, scalars=model.scalars | scalars, notes=(*model.notes, note))
