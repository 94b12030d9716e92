"""Nematus's equations in NumPy, a sentence at a time, on arrays with Nematus's names."""

import numpy as np

from tests.helpers import log_softmax


def random_model(rng, source_size, target_size, *, normalized, tied, shared_table=False, e=6, d=5):
    c = 2 * d
    shapes = {"Wemb": (source_size, e), "ff_logit_b": (target_size,), "decoder_c_tt": (1,)}
    if not shared_table:
        shapes["Wemb_dec"] = (target_size, e)
    if not tied:
        shapes["ff_logit_W"] = (e, target_size)
    matrices = {
        f"{cell}_{name}": shape
        for cell in ("encoder", "encoder_r", "decoder")
        for name, shape in {"W": (e, c), "U": (d, c), "Wx": (e, d), "Ux": (d, d)}.items()
    }
    later = {"Wc": (c, c), "U_nl": (d, c), "Wcx": (c, d), "Ux_nl": (d, d)}
    later |= {"W_comb_att": (d, c), "Wc_att": (c, c)}
    matrices |= {f"decoder_{name}": shape for name, shape in later.items()}
    for cell in ("encoder", "encoder_r", "decoder"):
        shapes |= {f"{cell}_b": (c,), f"{cell}_bx": (d,)}
    shapes |= {"decoder_b_nl": (c,), "decoder_bx_nl": (d,), "decoder_b_att": (c,)}
    shapes |= matrices | {"decoder_U_att": (c, 1)}
    layers = {"state": (c, d), "logit_lstm": (d, e), "logit_prev": (e, e), "logit_ctx": (c, e)}
    for name, shape in layers.items():
        shapes |= {f"ff_{name}_W": shape, f"ff_{name}_b": shape[1:]}
        if normalized:
            shapes |= {f"ff_{name}_ln_s": shape[1:], f"ff_{name}_ln_b": shape[1:]}
    for name, shape in matrices.items() if normalized else ():
        shapes |= {f"{name}_lns": shape[1:], f"{name}_lnb": shape[1:]}
    return {name: rng.normal(0, 0.6, shape).astype("float32") for name, shape in shapes.items()}


def log_probability(arrays, source, target):
    """`source` and `target` are ids that end in EOS."""
    p = {name: array.astype("float64") for name, array in arrays.items()}

    def norm(x, gain, bias):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * p[gain] + p[bias] if gain in p else x

    def times(x, matrix, bias=None):
        return norm(x @ p[matrix] + (p[bias] if bias else 0), f"{matrix}_lns", f"{matrix}_lnb")

    def layer(x, name):
        return norm(x @ p[f"{name}_W"] + p[f"{name}_b"], f"{name}_ln_s", f"{name}_ln_b")

    def blend(h, gates, direct, recurrent):
        r, u = np.split(1 / (1 + np.exp(-gates)), 2)
        return u * h + (1 - u) * np.tanh(direct + r * recurrent)

    def cell_a(n, x, h):
        gates = times(x, f"{n}_W", f"{n}_b") + times(h, f"{n}_U")
        return blend(h, gates, times(x, f"{n}_Wx", f"{n}_bx"), times(h, f"{n}_Ux"))

    def cell_b(c, h):
        gates = times(c, "decoder_Wc") + times(h, "decoder_U_nl", "decoder_b_nl")
        return blend(h, gates, times(c, "decoder_Wcx"), times(h, "decoder_Ux_nl", "decoder_bx_nl"))

    def read(name, ids):
        states = [np.zeros(len(p["encoder_U"]))]
        for word in ids:
            states.append(cell_a(name, p["Wemb"][word], states[-1]))
        return np.array(states[1:])

    annotations = np.hstack([read("encoder", source), read("encoder_r", source[::-1])[::-1]])
    table = p.get("Wemb_dec", p["Wemb"])
    state, previous = np.tanh(layer(annotations.mean(0), "ff_state")), np.zeros(table.shape[1])
    total = 0.0
    for word in target:
        state = cell_a("decoder", previous, state)
        keys = np.array([times(a, "decoder_Wc_att", "decoder_b_att") for a in annotations])
        energies = np.tanh(keys + times(state, "decoder_W_comb_att")) @ p["decoder_U_att"]
        context = np.exp(log_softmax(energies[:, 0] + p["decoder_c_tt"])) @ annotations
        state = cell_b(context, state)
        inputs = {"lstm": state, "prev": previous, "ctx": context}
        readout = np.tanh(sum(layer(x, f"ff_logit_{name}") for name, x in inputs.items()))
        total += log_softmax(readout @ p.get("ff_logit_W", table.T) + p["ff_logit_b"])[word]
        previous = table[word]
    return total
