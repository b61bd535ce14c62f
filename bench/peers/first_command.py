"""The README's first command in Python: 64 sevens from examples/digits, as a PNG.

Usage: first_command.py MODEL_FOLDER TORCHSCRIPT_FILE OUT.png
"""

import sys

import torch
from diffusers import DDPMScheduler
from PIL import Image

folder, script, picture = sys.argv[1:]
network = torch.jit.load(script)
scheduler = DDPMScheduler.from_pretrained(folder)
x, label = torch.randn(64, 1, 8, 8), torch.full((64,), 7)
with torch.inference_mode():
    for level in scheduler.timesteps:
        x = scheduler.step(network(x, level[None], label), level, x).prev_sample
grid = x.view(8, 8, 8, 8).permute(0, 2, 1, 3).reshape(64, 64)
Image.fromarray(((grid.clamp(-1, 1) + 1) * 127.5).byte().numpy()).save(picture)
