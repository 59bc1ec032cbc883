"""pytorch-ood's scores from a plain classifier's saved outputs. It runs in an environment of its own.

python baselines.py OUTPUTS.npz SCORES.npz
"""

import sys

import numpy as np
import torch
from pytorch_ood.detector import EnergyBased, Mahalanobis, MaxSoftmax, OpenMax

saved = {name: torch.from_numpy(values) for name, values in np.load(sys.argv[1]).items()}
openmax, mahalanobis = OpenMax(None), Mahalanobis(None)
openmax.fit_logits(saved["fitting/evidence"], saved["fitting/truth"])
mahalanobis.fit_features(saved["fitting/embedding"], saved["fitting/truth"])
methods = {
    "softmax": (MaxSoftmax(None).predict_logits, "evidence"),
    "openmax": (openmax.predict_logits, "evidence"),
    "energy": (EnergyBased(None).predict_logits, "evidence"),
    "mahalanobis": (mahalanobis.predict_features, "embedding"),
}
conditions = [name.partition("/")[0] for name in saved if name.endswith("/truth")]
scores = {
    f"{name}/{each}": score(saved[f"{each}/{taken}"]).numpy()
    for name, (score, taken) in methods.items()
    for each in conditions
}
np.savez(sys.argv[2], **scores)
