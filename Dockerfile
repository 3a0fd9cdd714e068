# Runs the README's two commands on NVIDIA's CUDA image. This file has not been built.
#
#   docker build -t headrace .
#   docker run --gpus all headrace ./run test
FROM nvidia/cuda:13.0.1-cudnn-devel-ubuntu24.04

WORKDIR /headrace
COPY . .
RUN ./run demo && ./run test
CMD ["./run", "demo"]
