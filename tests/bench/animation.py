"""Join the frames that runnel-gui-bench has photographed into an animated GIF."""

import argparse
from pathlib import Path

from PIL import Image

FRAME_MS = 90
FIRST_MS, LAST_MS = 1500, 3000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("frames", type=Path, nargs="+")
    flags = parser.parse_args()
    pictures = [Image.open(path).convert("RGB") for path in flags.frames]
    # With one palette, a frame stores only the pixels that have changed.
    palette = pictures[-1].quantize(255, method=Image.Quantize.FASTOCTREE)
    first, *others = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    durations = [FIRST_MS, *[FRAME_MS] * (len(others) - 1), LAST_MS]
    first.save(flags.output, save_all=True, append_images=others, duration=durations, loop=0, optimize=True)


if __name__ == "__main__":
    main()
