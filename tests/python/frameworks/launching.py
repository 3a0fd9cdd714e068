"""Runs programs of several ranks on this host, over gloo on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples/python"


def torchrun(ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    return [*launcher, "--master-addr=127.0.0.1", f"--master-port={port}"]


def launch(command, folder):
    """The examples can be imported in it."""
    path = os.pathsep.join([str(EXAMPLES), *sys.path])
    variables = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path}
    environment = {**os.environ, **variables, "HF_HUB_OFFLINE": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
