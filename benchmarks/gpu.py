"""Brain GAN on a GPU and on one core of the same machine, on simulated scans of 135 × 116."""

import numpy as np
import pandas as pd
import torch
from common import median_seconds, show

from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN

if __name__ == "__main__":
    torch.set_num_threads(1)
    mixing = np.eye(116) + 0.5 * np.eye(116, k=1)
    scans = list(np.random.default_rng(0).gamma(2, size=(128, 135, 116)) @ mixing)
    table = {}
    for name, kind in {"braingan": BrainGAN, "braingan-paper": PaperBrainGAN}.items():
        cpu, gpu = kind(device="cpu"), kind(device="cuda")
        table[name] = {
            "CPU, s per scan": median_seconds(lambda cpu=cpu: cpu.transform(scans[:1]), 1),
            "GPU, s per scan": median_seconds(lambda gpu=gpu: gpu.transform(scans), 1) / len(scans),
            "largest difference": f"{np.abs(cpu.transform(scans[:1]) - gpu.transform(scans[:64])[:1]).max():.0e}",
        }
    show(torch.cuda.get_device_name(), pd.DataFrame(table).T)
