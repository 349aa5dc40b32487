"""A one-against-one RBF SVM on descriptors. scikit-learn fits it; it is kept as tensors, so nothing is pickled."""

from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.classification.base import Classifier
from phytoscope.classification.descriptors import describe
from phytoscope.classification.settings import Architecture
from phytoscope.training.familiar import Familiar

FITTED = ("centre", "spread", "vectors", "coefficients", "intercepts", "firsts", "seconds")


class Svm(Classifier):
    centre: Tensor
    spread: Tensor
    vectors: Tensor  # (support vectors, channels)
    coefficients: Tensor  # (support vectors, pairs of classes)
    intercepts: Tensor
    firsts: Tensor  # (pairs, classes): the class that a positive margin votes for
    seconds: Tensor

    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__()
        self.descriptors, self.classes = architecture.descriptors, classes
        self.familiar = Familiar(self.embed(torch.zeros(1, 3, 32, 32)).shape[1])
        for name in FITTED:
            self.register_buffer(name, torch.empty(0))
        self.register_load_state_dict_pre_hook(_adopt_shapes)  # type: ignore[no-untyped-call]

    @property
    def embedding_is_fixed(self) -> bool:
        return True

    def embed(self, images: Tensor) -> Tensor:
        photos = (images * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        return images.new_tensor(np.stack([describe(photo, self.descriptors) for photo in photos]))

    def fit(self, embeddings: Tensor, labels: Tensor, penalty: float) -> None:
        from sklearn.svm import SVC  # slow to import, and prediction does without

        self.centre, self.spread = embeddings.mean(0), embeddings.std(0, correction=0) + 1e-3
        svc = SVC(C=penalty, gamma=1 / embeddings.shape[1])
        svc.fit(((embeddings - self.centre) / self.spread).numpy(), labels.numpy())
        owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        pairs = np.array(list(combinations(range(len(svc.classes_)), 2)))
        # A vector's row of dual_coef_ is its opponent's number among the other classes.
        columns = [(owner == a) * svc.dual_coef_[b - 1] + (owner == b) * svc.dual_coef_[a] for a, b in pairs]
        sign = -1 if len(pairs) == 1 else 1  # scikit-learn turns the two-class margin round
        self.vectors = torch.tensor(svc.support_vectors_).float()
        self.coefficients = torch.tensor(sign * np.stack(columns, 1)).float()
        self.intercepts = torch.tensor(sign * svc.intercept_).float()
        self.firsts, self.seconds = torch.eye(self.classes)[svc.classes_[pairs.T]].unbind()

    def classify(self, embeddings: Tensor) -> Tensor:
        """Votes per class, with the margins to break ties."""
        with torch.autocast(embeddings.device.type, enabled=False):
            distances = torch.cdist((embeddings - self.centre) / self.spread, self.vectors)
            margins = (-distances.square() / embeddings.shape[1]).exp() @ self.coefficients + self.intercepts
            wins, lead = (margins > 0).float(), margins @ (self.firsts - self.seconds)
            return wins @ self.firsts + (1 - wins) @ self.seconds + lead / (3 * (lead.abs() + 1))


def _adopt_shapes(svm: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
    """How many support vectors there are is known only from the saved weights."""
    for name in FITTED:
        setattr(svm, name, torch.empty_like(state[name]))
