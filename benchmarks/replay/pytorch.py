"""A Transformer of the same size from PyTorch's own layers, run eagerly with fused Adam."""

from collections.abc import Callable
from typing import Any

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def wait(loss: Any) -> float:
    return loss.item()


def training_step(shape: dict[str, Any]) -> Callable[[], Any]:
    torch.set_float32_matmul_precision("high")  # TensorFloat-32, which XLA uses too
    width, length = shape["width"], shape["length"]
    tables = [torch.nn.Embedding(shape["symbols"], width) for _ in range(2)]
    transformer = torch.nn.Transformer(
        width,
        shape["heads"],
        shape["encoder_layers"],
        shape["decoder_layers"],
        shape["feed_forward"],
        shape["dropout"],
        batch_first=True,
        norm_first=True,
    )
    for layer in [*transformer.encoder.layers, *transformer.decoder.layers]:
        # Ours drops only the sublayers' outputs.
        layer.dropout.p = layer.self_attn.dropout = 0.0
        if hasattr(layer, "multihead_attn"):
            layer.multihead_attn.dropout = 0.0
    model = torch.nn.ModuleList([*tables, transformer]).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    source, target = torch.randint(shape["symbols"], (2, shape["rows"], length), device=DEVICE)
    padding = torch.zeros_like(source, dtype=torch.bool)
    causal = transformer.generate_square_subsequent_mask(length, device=DEVICE)

    def step() -> Any:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=shape["precision"] == "bfloat16"):
            features = transformer(
                tables[0](source),
                tables[1](target.roll(1, 1)),
                tgt_mask=causal,
                tgt_is_causal=True,
                src_key_padding_mask=padding,
                memory_key_padding_mask=padding,
            )
            logits = features.flatten(0, 1) @ tables[1].weight.T
            loss = torch.nn.functional.cross_entropy(logits, target.flatten(), label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step
