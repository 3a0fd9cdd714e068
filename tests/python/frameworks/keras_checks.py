"""A program for test_keras_and_jax.py, since a process can have only one of Keras's back ends."""

import contextlib
import sys

import numpy as np

import headrace as hr

if sys.argv[1] != "tensorflow":
    sys.modules["tensorflow"] = None  # As if it were not installed.

import keras
import pytest

import keras_fit

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 4, 4), "uint8")
ROWS = hr.Dataset.from_tensor_slices((IMAGES, np.arange(40) % 3)).shuffle()
BATCHES = ROWS.map(lambda x, y: (x / 255, y)).batch(4).prefetch()


def new_model():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(3, "softmax")])
    model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    return model


def assert_same_weights(one, other):
    """Both took the same steps on the same kernels, so only the order of a sum can differ."""
    np.testing.assert_allclose(one.get_weights()[0], other.get_weights()[0], atol=1e-5)


def check_epochs_and_resuming():
    by_hand, fitted, states = new_model(), new_model(), {}
    by_hand.build((None, 4, 4))
    for epoch in range(3):
        for x, y in BATCHES.iterator(epoch=epoch):
            by_hand.train_on_batch(x, y)

    def note(*_):
        states[int(fitted.optimizer.iterations)] = view.save(), fitted.get_weights()

    view = BATCHES.as_keras()
    fitted.fit(
        view, epochs=3, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=note)]
    )
    assert_same_weights(fitted, by_hand)
    assert "batch(4)" in view.explain()

    resumed = new_model()
    resumed.build((None, 4, 4))
    resumed.set_weights(states[10][1])
    resumed.fit(BATCHES.as_keras(states[10][0]), initial_epoch=1, epochs=3, verbose=0)
    assert_same_weights(resumed, by_hand)


def check_other_lengths_and_calls():
    model = new_model()
    model.fit(BATCHES.filter(lambda x, y: True).as_keras(), epochs=2, verbose=0)
    model.fit(BATCHES.repeat().as_keras(), epochs=2, steps_per_epoch=3, verbose=0)
    assert int(model.optimizer.iterations) == 26
    images = hr.Dataset.from_tensor_slices(IMAGES / 255).batch(16)
    expected = model.predict(IMAGES / 255, verbose=0)
    np.testing.assert_allclose(model.predict(images.as_keras(), verbose=0), expected, atol=1e-5)
    with pytest.raises(hr.Error, match="class_weight would be ignored"):
        model.fit(BATCHES.as_keras(), class_weight={0: 2.0})


def check_that_a_short_epoch_shortens_no_later_one():
    batches, model = BATCHES.filter(lambda x, y: True), new_model()
    iterator = batches.iterator(epoch=0)
    for _ in range(8):
        next(iterator)
    view = batches.as_keras(iterator.save())
    model.fit(view, epochs=3, verbose=0)
    assert int(model.optimizer.iterations) == 2 + 10 + 10
    for epoch in 3, 4:  # A pass of one batch is an epoch too.
        model.fit(view, steps_per_epoch=1, verbose=0)
        assert batches.iterator(view.save()).epoch == epoch


def check_resuming_between_the_steps_of_an_epoch():
    whole, broken = new_model(), new_model()
    start = BATCHES.iterator(epoch=0).save()
    whole.fit(BATCHES.as_keras(start), epochs=5, steps_per_epoch=5, verbose=0)
    first = BATCHES.as_keras(start)
    broken.fit(first, steps_per_epoch=5, verbose=0)
    broken.fit(BATCHES.as_keras(first.save()), epochs=4, steps_per_epoch=5, verbose=0)
    assert int(broken.optimizer.iterations) == 25
    assert_same_weights(broken, whole)


def check_saving_while_keras_reads_ahead(scope, skipped, **options):
    def note(batch=None, logs=None):
        positions.append(position_of(view.save()))

    def position_of(state):
        iterator = BATCHES.iterator(state)
        return 10 * (iterator.epoch + 1) - len(list(iterator))

    iterator, positions = BATCHES.iterator(epoch=0), []
    for _ in range(skipped):
        next(iterator)
    with scope():
        model = new_model()
    view = BATCHES.as_keras(iterator.save())
    model.fit(view, epochs=0, verbose=0)  # Keras only tries a batch, to build the model.
    note()
    callback = keras.callbacks.LambdaCallback(on_train_batch_end=note)
    model.fit(view, verbose=0, callbacks=[callback], **options)
    note()
    assert model.optimizer.iterations.numpy() == 20 - skipped
    assert sorted(set(positions)) == list(range(skipped, 21)), positions
    assert positions == sorted(positions) and positions[-2:] == [20, 20], positions


reading_ahead = contextlib.nullcontext
if sys.argv[1] == "tensorflow":
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    reading_ahead = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope
check_epochs_and_resuming()
check_resuming_between_the_steps_of_an_epoch()
check_that_a_short_epoch_shortens_no_later_one()
check_saving_while_keras_reads_ahead(reading_ahead, 4, epochs=2)
check_saving_while_keras_reads_ahead(reading_ahead, 4, epochs=4, steps_per_epoch=5)
check_saving_while_keras_reads_ahead(reading_ahead, 5, epochs=3, steps_per_epoch=5)
check_other_lengths_and_calls()
keras_fit.main()
