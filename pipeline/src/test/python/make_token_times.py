"""Writes token-times.onnx: the exact flow of two unit Gaussians with correlation 0.9, with a time for each."""
import sys

import torch


class Flow(torch.nn.Module):
    def forward(self, sample, timestep):
        signal, noise = timestep, 1 - timestep
        variance = signal * signal + noise * noise
        covariance = 0.9 * signal[:, :1] * signal[:, 1:]
        determinant = variance[:, :1] * variance[:, 1:] - covariance * covariance
        solved = (swap(variance) * sample - covariance * swap(sample)) / determinant
        return signal * solved + 0.9 * swap(signal * solved) - noise * solved


def swap(pair):
    return torch.cat([pair[:, 1:], pair[:, :1]], 1)


names = ["sample", "timestep"]
torch.onnx.export(Flow(), (torch.zeros(3, 2), torch.zeros(3, 2)), sys.argv[1], input_names=names,
                  output_names=["output"], dynamic_axes={name: {0: "batch"} for name in names}, dynamo=False)
