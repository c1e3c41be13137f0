"""A second way for the student to read a pair: as two vectors, which a pair layer compares."""

from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ...modeling.fitted_head import FOLDS, agreement, fit_head
from ...modeling.mean_layer import remove_mean_layer
from ...modeling.pair_layer import Comparison, add_pair_layer
from ...modeling.rows import encode_texts
from ...modeling.sentence_encoder import Pooling
from ...modeling.snapshot import Snapshots, Weights
from ...teacher import Teacher
from ...teacher.evidence.slips import one_hot
from ...trainers.parting import PartingTrainer
from ...trainers.processes import on_main
from ..planning.plan import Plan
from ..teaching import open_embedder
from .side_stages import SideStages

# The layer is scaled and judged on at most so many pairs. The encoder learns from those and, if they are fewer than
# the second number, from their texts in other combinations.
_MOST_PAIRS, _LEAST_PAIRS = 2000, 1000
# There are no labels to learn by heart, so steps may be small and many.
_SETTINGS = {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 1, "min_token_texts": 0}


class PairReading:
    """Of a sample of the plan's training rows."""

    def __init__(self, plan: Plan, teacher: Teacher) -> None:
        self.plan, self.teacher, inputs = plan, teacher, plan.inputs
        rows = np.setdiff1d(np.arange(len(inputs.train)), list(inputs.dropped))
        self.rows = rows[np.argsort(teacher.keys[rows], kind="stable")[:_MOST_PAIRS]]
        self.texts = inputs.train.select(self.rows.tolist()).text_columns

    @cached_property
    def _vectors(self) -> list[Tensor]:
        """Of each text alone. The teacher's pass has left them in the cache, if its encoder pools the mean."""
        own = {name: self.plan.settings[name] for name in ("max_length", "max_chunks", "use_cpu", "bf16")}

        def embed() -> list[np.ndarray]:
            return list(map(open_embedder(self.plan.model, pooling=Pooling(), **own), self.texts))

        return list(map(torch.from_numpy, on_main(embed)))

    @cached_property
    def _comparison(self) -> Comparison:
        return on_main(partial(Comparison, *self._vectors))

    def promise(self) -> float:
        """How often a head on the layer's features names the label of a row that it has not seen."""
        features, labels = self._comparison(*self._vectors), self.teacher.labels[self.rows]
        targets = torch.from_numpy(one_hot(labels, self.teacher.choices))
        folds = torch.from_numpy(self.teacher.keys[self.rows] % FOLDS)
        return on_main(lambda: agreement(fit_head(features, targets, folds, lambda own: own).held_out, targets))

    def install(self, stages: SideStages) -> None:
        """Train the encoder to keep the texts apart, and add the layer. The words stay as they are."""
        network = stages.trainer.model.model
        remove_mean_layer(network)
        words = network.get_input_embeddings()
        trains_words = words.weight.requires_grad
        words.requires_grad_(False)
        snapshots = Snapshots(network)

        def train() -> Weights:
            stages.run(trainer := self._trainer(stages), "Pairs")
            return snapshots.take() | {"probe": trainer.probe, "drift": trainer.drift()}

        snapshots.move_to(found := stages.kept("parting", train))
        words.requires_grad_(trains_words)
        add_pair_layer(network, self._comparison, found["probe"], found["drift"])

    def _trainer(self, stages: SideStages) -> PartingTrainer:
        main, count = stages.trainer, len(self.rows)
        lacking = max(0, _LEAST_PAIRS * self.plan.processes - count)
        crossed = np.random.default_rng(self.plan.seed).integers(count, size=(2, lacking))
        sides = [np.append(np.arange(count), more) for more in crossed]
        texts = ([own[row] for row in rows] for own, rows in zip(self.texts, sides, strict=True))
        encoded = encode_texts(main.processing_class, *texts, max_length=main.args.max_length)
        rows = [dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)]
        alone = torch.stack([own[rows] for own, rows in zip(self._vectors, sides, strict=True)], 1)
        args = stages.arguments("parting", len(rows), 0, **_SETTINGS)
        return PartingTrainer(main.model.model, args, main.processing_class, rows, alone, self._comparison.halving)
