import keras
import keras_nlp
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.helpers import randomize, small_config
from tests.systems import system_of
from tfnmt.models.arithmetic import layer_norm, staggering
from tfnmt.models.blocks import BlockShape, DecoderBlock, EncoderBlock
from tfnmt.models.layers import Dropout, padding_bias

SOURCE = tf.constant([[5, 6, 7, 8, 0], [9, 4, 0, 0, 0]])
LENGTHS = tf.constant([5, 3])
TARGET = tf.constant([[3, 8, 6, 0], [7, 7, 5, 0]])
DEEP = {"model.transformer.encoder_layers": 2, "model.transformer.decoder_layers": 2}


def modules(settings):
    system = system_of(small_config(DEEP | settings))
    return randomize(system.module("encoder-en")), randomize(system.module("decoder-de"))


@pytest.fixture(
    scope="module",
    params=[(a, b) for a in ("transformer", "gru") for b in ("transformer", "gru")],
    ids="-".join,
)
def pair(request):
    return modules({"model.encoder": request.param[0], "model.decoder": request.param[1]})


def copy_attention(ours, theirs, norm):
    parts = [theirs.query_dense, theirs.key_dense, theirs.value_dense, theirs.output_dense, norm]
    copy_weights([ours.query, ours.key, ours.value, ours.out, ours.norm], parts)


def copy_weights(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        for source, target in zip(mine.weights, other.weights, strict=True):
            target.assign(source.numpy().reshape(target.shape))


SHAPES = [BlockShape(32, 2, 32, 0.0), BlockShape(32, 2, 32, 0.0, "swish", normalize_first=False)]


def keras_twin(block, shape, kind, *inputs):
    twin = kind(32, 2, activation=shape.activation, normalize_first=shape.normalize_first)
    twin(*inputs)
    copy_attention(
        block.self_attention, twin._self_attention_layer, twin._self_attention_layer_norm
    )
    ours = block.feed_forward
    theirs = [twin._feedforward_layer_norm, twin._feedforward_intermediate_dense]
    copy_weights([ours.norm, ours.inner, ours.out], [*theirs, twin._feedforward_output_dense])
    return twin


@pytest.mark.parametrize("shape", SHAPES)
def test_the_encoder_block_equals_keras_nlps(shape):
    block = randomize(EncoderBlock("block", shape, np.random.default_rng(0)))
    x = tf.random.stateless_normal([2, 5, 32], [0, 1])
    twin = keras_twin(block, shape, keras_nlp.layers.TransformerEncoder, x)
    expected = twin(x, padding_mask=tf.sequence_mask(LENGTHS))
    rows = block(tf.reshape(x, [10, 32]), padding_bias(LENGTHS, x)[:, None, None], grid=[2, 5])
    assert_allclose(tf.reshape(rows, x.shape), expected, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_decoder_block_equals_keras_nlps(shape):
    block = randomize(DecoderBlock("block", shape, np.random.default_rng(0)))
    x, states = (tf.random.stateless_normal([2, time, 32], [0, time]) for time in (4, 5))
    twin = keras_twin(block, shape, keras_nlp.layers.TransformerDecoder, x, states)
    copy_attention(
        block.cross_attention, twin._cross_attention_layer, twin._cross_attention_layer_norm
    )
    expected = twin(x, states, encoder_padding_mask=tf.sequence_mask(LENGTHS))
    source, bias = block.cross_attention.keys_values(states), padding_bias(LENGTHS, states)
    causal = tf.constant(np.triu(np.full((4, 4), -1e9, "float32"), 1))
    rows, _ = block(tf.reshape(x, [8, 32]), source, bias[:, None, None], causal, grid=[2, 4])
    assert_allclose(tf.reshape(rows.features, x.shape), expected, atol=1e-4)


def test_spare_columns_change_neither_a_wide_block_nor_its_gradients():
    block = randomize(
        DecoderBlock("block", BlockShape(512, 8, 1024, 0.0), np.random.default_rng(0))
    )
    x, states = (tf.random.stateless_normal(shape, [0, 1]) for shape in ([8, 512], [2, 5, 512]))
    weights, found = [one.value for one in block.weights], {}
    for wanted in (False, True):
        with staggering(wanted), tf.GradientTape() as tape:
            assert [bool(one.last.spare) for one in block.projections()] == [wanted] * 3
            source = block.cross_attention.keys_values(states)
            rows = block(x, source, tf.zeros([5]), tf.zeros([4]), grid=[2, 4])[0].features
        found[wanted] = [rows, *tape.gradient(rows, weights, x)]
    for plain, staggered in zip(found[False], found[True], strict=True):
        assert_allclose(staggered, plain, atol=1e-3 * max(np.abs(plain).max(), 1))


def test_cached_steps_equal_the_full_pass(pair):
    encoder, decoder = pair
    states = encoder(SOURCE, LENGTHS)
    targets = [TARGET, TARGET[::-1]]  # a beam of two different hypotheses

    def edit(contexts):
        return 0.5 * contexts + 0.1

    whole = [decoder.teacher_forced(target, states, LENGTHS, edit=edit) for target in targets]
    memory, cache = decoder.start_search(states, LENGTHS, 2)
    previous = tf.stack(targets, 1)
    decode = decoder.make_stepper(4, edit)
    for time in range(4):
        step, cache = decode(previous[:, :, time], tf.constant(time), memory, cache)
        for slot, expected in enumerate(whole):
            for part, reference in zip(step, expected, strict=True):
                assert_allclose(part[:, slot], reference[:, time], atol=1e-4)
    unedited = decoder.teacher_forced(TARGET, states, LENGTHS)
    assert not np.allclose(whole[0].features, unedited.features, atol=1e-3)


def test_padding_changes_nothing(pair):
    encoder, decoder = pair
    alone = encoder(SOURCE[1:, :3], LENGTHS[1:])
    padded = encoder(tf.where(tf.sequence_mask(LENGTHS), SOURCE, 11), LENGTHS)
    assert_allclose(padded[1, :3], alone[0], atol=1e-4)
    assert_allclose(encoder.layer_states(SOURCE, LENGTHS)[-1][0], padded[0], atol=1e-5)
    short = decoder.teacher_forced(TARGET[1:, :2], alone, LENGTHS[1:])
    long = decoder.teacher_forced(TARGET, padded, LENGTHS)
    assert_allclose(long.features[1, :2], short.features[0], atol=1e-4)
    assert_allclose(long.attention[1, :, :3].numpy().sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("key", "in_encoder", "in_decoder"),
    [
        ("transformer.dropout", True, True),
        ("gru.dropout_embedding", True, True),
        ("gru.dropout_hidden", True, True),
        ("gru.dropout_source", True, False),
        ("gru.dropout_target", False, True),
    ],
)
def test_dropout_acts_where_it_should_and_follows_its_seed(key, in_encoder, in_decoder):
    encoder, decoder = modules({"model.architecture": key.split(".")[0], f"model.{key}": 0.5})
    states = encoder(SOURCE, LENGTHS)

    def outputs(seed):
        for module in (encoder, decoder):
            module.seeds.state.assign([1, seed])
        return encoder(SOURCE, LENGTHS, training=True), decoder(
            TARGET, states, LENGTHS, training=True
        )

    first, again, other = map(outputs, (1, 1, 2))
    assert all(map(np.array_equal, first, again))
    assert [not np.allclose(a, b) for a, b in zip(first, other, strict=True)] == [
        in_encoder,
        in_decoder,
    ]


def test_gru_dropout_has_nematuss_shapes(monkeypatch):
    shapes = {}

    def record(self, shape, rate):
        shapes.setdefault(rate, set()).add(tuple(map(int, shape)))

    rates = {"embedding": 0.1, "hidden": 0.2, "source": 0.3, "target": 0.4}
    settings = {f"model.gru.dropout_{name}": rate for name, rate in rates.items()}
    encoder, decoder = modules({"model.architecture": "gru"} | settings)
    monkeypatch.setattr(Dropout, "mask", record)
    decoder(TARGET, encoder(SOURCE, LENGTHS, training=True), LENGTHS, training=True)
    assert shapes == {
        0.1: {(2, 1, 24)},  # one mask for each sentence
        0.2: {(2, 16), (2, 1, 16), (2, 1, 24), (2, 1, 32)},
        0.3: {(2, 5, 1)},  # whole words
        0.4: {(2, 4, 1)},
    }


def test_a_module_has_a_summary_and_comes_back_from_a_keras_file(pair, tmp_path):
    encoder, decoder = pair
    states, lines = encoder(SOURCE, LENGTHS), []
    for module, inputs in ((encoder, (SOURCE, LENGTHS)), (decoder, (TARGET, states, LENGTHS))):
        module.summary(print_fn=lambda line, **_: lines.append(line))
        assert f"Total params: {module.count_params():,}" in lines[-1]
        module.save(tmp_path / "module.keras")
        again = keras.saving.load_model(tmp_path / "module.keras")
        assert type(again) is type(module)
        assert_allclose(again(*inputs), module(*inputs))


def test_dropout_keeps_the_mean():
    dropped = Dropout(tf.constant([0, 0]))(tf.ones([200, 200]), 0.25).numpy()
    assert_allclose([(dropped == 0).mean(), dropped.mean()], [0.25, 1], atol=0.01)


def test_layer_norm_and_its_own_gradient_equal_kerass():
    x, weights = (tf.random.stateless_normal([5, 8], [0, n]) for n in (0, 1))
    gain, bias = tf.Variable(weights[0]), tf.Variable(weights[1])

    def with_gradients(function):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, gain + 0, bias + 0)
            loss = tf.reduce_sum(y * weights)
        return y, *tape.gradient(loss, [x, gain, bias])

    theirs = with_gradients(lambda *a: keras.ops.layer_normalization(*a, epsilon=1e-5))
    for found, expected in zip(with_gradients(layer_norm), theirs, strict=True):
        assert_allclose(found, expected, atol=1e-4)
