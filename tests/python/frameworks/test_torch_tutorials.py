import pytest
from PIL import Image

from tutorials import decimals_in, follow


def test_photos(tmp_path):
    (accuracy,) = decimals_in(follow("photos", tmp_path)[-1])
    assert accuracy > 0.9  # Guessing gives a third.
    assert Image.open(tmp_path / "batch.png").width > 48


def test_tokens(tmp_path):
    _, stopped, resumed, unbroken = map(decimals_in, follow("tokens", tmp_path))
    # The ranks add in another order, which can move the last digit that is printed.
    assert stopped + resumed == pytest.approx(unbroken, abs=0.0015)
    assert unbroken[-1] < unbroken[0]
