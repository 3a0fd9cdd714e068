"""Shows that the loops of test_gpu.py go wrong on the stand-in without what protects them."""

import jax
import jaxlib
import pytest
import torch

import headrace as hr
from headrace import _values
from test_gpu import COUNT, checksums, jax_checksums, numbered_batches, side_stream_checksums


def test_record_stream_does_not_protect_a_batch_that_was_not_copied():
    assert side_stream_checksums(torch, numbered_batches().as_torch(copy=False)) != checksums()


@pytest.mark.parametrize("version", ["0.4.38", "0.9.2", "0.11.0", "0.11.0.dev20260901"])
def test_an_old_jax_is_refused_and_would_read_later_batches(version, monkeypatch):
    monkeypatch.setattr(jaxlib, "__version__", version)
    with pytest.raises(hr.errors.FailedPreconditionError, match=r"upgrade jax .* to 0\.11\.1"):
        jax_checksums(jax, numbered_batches())
    monkeypatch.setattr(_values, "check_gpu_consumer", lambda: None)
    assert jax_checksums(jax, numbered_batches()) != checksums()


def test_an_old_jax_in_the_process_does_not_stop_pytorch(monkeypatch):
    monkeypatch.setattr(jaxlib, "__version__", "0.11.0")
    assert len(list(numbered_batches().as_torch())) == COUNT
