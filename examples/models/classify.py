"""Names what an image shows, with ResNet-18."""

import argparse
import json
import sys
from pathlib import Path

from PIL import Image, ImageOps

import rushlight as torch
from published import file_of
from resnet import ResNet18
from rushlight import Tensor
from rushlight.nn import functional as F

# The preparation that the weights were trained with: the middle 224 of 235 pixels, standardised.
SHORT_SIDE, CROP = 235, 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# timm's files do not name ImageNet's classes, and this model's configuration does.
NAMES_FROM = "microsoft/resnet-50"


def read_image(path: Path) -> Tensor:
    """A batch of one image, ready for the model."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file).convert("RGB")
    pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8)
    x = pixels.view(1, image.height, image.width, 3).permute(0, 3, 1, 2) / 255
    height, width = (side * SHORT_SIDE // min(image.size) for side in (image.height, image.width))
    x = F.interpolate(x, (height, width), mode="bicubic", antialias=True).clamp(0, 1)
    x = x.narrow(2, (height - CROP) // 2, CROP).narrow(3, (width - CROP) // 2, CROP)
    return (x - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(DEVIATION).view(3, 1, 1)


def class_names() -> dict[str, str]:
    """By their numbers. Without a network or a copy there are none."""
    try:
        return dict(json.loads(file_of(NAMES_FROM, "config.json").read_text())["id2label"])
    except FileNotFoundError as error:
        print(f"The classes have no names: {error}", file=sys.stderr)
        return {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a name or a folder")
    parser.add_argument("--device", default=torch.accelerator.current_accelerator() or "cpu")
    arguments = parser.parse_args()

    image = read_image(arguments.image).to(arguments.device)
    model = ResNet18()
    model.load_state_dict(torch.load(file_of(arguments.model, "model.safetensors")))
    with torch.no_grad():
        best = model.eval().to(arguments.device)(image)[0].softmax(0).topk(5)
    names = class_names()
    for probability, number in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"{probability:6.1%}  {number:3}  {names.get(str(number), '')}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError) as error:
        sys.exit(f"classify.py: {error}")
