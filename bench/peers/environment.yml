channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - diffusers=0.35
  - onnxruntime=1.24
  - onnx
  - onnxscript
  - numpy
  - pillow
  - safetensors
  - scikit-learn
  - mkl-devel=2025.3
  - libopenvino=2026.2
  - libopenvino-onnx-frontend
  - libopenvino-intel-cpu-plugin
