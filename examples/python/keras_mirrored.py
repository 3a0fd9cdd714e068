"""Fits keras_fit.py's model under MirroredStrategy. Two CPU devices stand in for missing GPUs."""

import keras
import tensorflow as tf

from keras_fit import make_data, make_model


def main() -> None:
    if not tf.config.list_physical_devices("GPU"):
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    strategy = tf.distribute.MirroredStrategy(devices)

    train, validation = make_data()  # Keras divides each batch among the replicas.
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = make_model()
    history = model.fit(
        train.as_keras(), validation_data=validation.as_keras(), epochs=3, verbose=0
    )
    print("replicas:", strategy.num_replicas_in_sync)
    print("steps:", model.optimizer.iterations.numpy())
    print("validation loss:", *(f"{loss:.3f}" for loss in history.history["val_loss"]))


if __name__ == "__main__":
    main()
