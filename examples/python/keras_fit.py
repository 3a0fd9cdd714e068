"""Fits a Keras model with named inputs and outputs through Headrace, on any back end."""

import keras
import numpy as np

import headrace as hr


def make_model() -> keras.Model:
    inputs = {"text": keras.Input((16,), name="text"), "counts": keras.Input((4,), name="counts")}
    hidden = keras.layers.Dense(32, "relu")(keras.layers.concatenate(list(inputs.values())))
    outputs = {
        "amount": keras.layers.Dense(1, name="amount")(hidden),
        "risk": keras.layers.Dense(1, "sigmoid", name="risk")(hidden),
    }
    model = keras.Model(inputs, outputs)
    model.compile(keras.optimizers.Adam(0.01), {"amount": "mse", "risk": "binary_crossentropy"})
    return model


def make_data() -> tuple[hr.Dataset, hr.Dataset]:
    rng = np.random.default_rng(0)
    text = rng.standard_normal((2000, 16), np.float32)
    counts = rng.standard_normal((2000, 4), np.float32)
    targets = {"amount": text[:, :1] + counts[:, :1], "risk": np.float32(counts[:, 1:2] > 0)}
    rows = hr.Dataset.from_tensor_slices(({"text": text, "counts": counts}, targets))
    train = rows.skip(400).shuffle().batch(32).prefetch(hr.AUTOTUNE)
    return train, rows.take(400).batch(128)


def main() -> None:
    train, validation = make_data()
    keras.utils.set_random_seed(0)
    model = make_model()
    history = model.fit(
        train.as_keras(), validation_data=validation.as_keras(), epochs=3, verbose=0
    )
    print("steps:", int(model.optimizer.iterations))
    print("validation loss:", *(f"{loss:.3f}" for loss in history.history["val_loss"]))


if __name__ == "__main__":
    main()
