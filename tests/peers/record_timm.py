"""Records what timm's MobileNetV3 gives, for tests/layers/timm_test.cpp.

Its weights come from their names, so the test holds those too. Run this with a Python that has timm
and Ultralytics.
"""

import json

import timm
import torch
from record_mask_rcnn import noise
from record_ultralytics import ROOT, randomize, rounded

SIDE, STEP = 64, 37


def main():
    model = timm.create_model("mobilenetv3_large_100").eval()
    randomize(model)
    model.double()
    maps = {}
    for name in ("blocks.2.2", "blocks.4.1", "blocks.5.2"):
        model.get_submodule(name).register_forward_hook(
            lambda _, __, out, name=name: maps.update({name: rounded(out.flatten()[::STEP])})
        )
    with torch.no_grad():
        model(torch.from_numpy(noise(1, 3 * SIDE * SIDE)).view(1, 3, SIDE, SIDE).double())
    (ROOT / "tests/layers/timm_mobilenetv3.json").write_text(json.dumps(maps) + "\n")


if __name__ == "__main__":
    main()
