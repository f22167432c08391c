"""Draws the tutorial's data in the working directory: nuts, bolts and washers on a belt.

photos/     labelled in YOLO's form, with a few mistakes, as any real set has
new/        photos without labels
belt.mjpeg  a video in which parts slide past and over each other, with their tracks in belt.json
"""

import json
import math
import pathlib
import random
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 320, 240
ZOOM = 2  # Drawn larger and shrunk, for smooth edges.
CLASSES = ["bolt", "nut", "washer"]
METALS = [(205, 208, 214), (214, 180, 110), (168, 176, 190), (196, 150, 120)]

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Part:
    kind: int
    x: float
    y: float
    size: float
    angle: float
    colour: tuple[int, int, int]

    def placed(self, points: Points) -> Points:
        cos, sin = self.size * math.cos(self.angle), self.size * math.sin(self.angle)
        return [(self.x + u * cos - v * sin, self.y + u * sin + v * cos) for u, v in points]

    def outline(self) -> Points:
        if CLASSES[self.kind] != "bolt":
            return self.placed(regular(6 if CLASSES[self.kind] == "nut" else 40, 1))
        half = [(-1.4, 0.7), (-0.8, 0.7), (-0.8, 0.35), (1.4, 0.35)]
        return self.placed(half + [(u, -v) for u, v in reversed(half)])

    def box(self) -> list[float]:
        xs, ys = zip(*self.outline(), strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]

    def draw(self, canvas: ImageDraw.ImageDraw) -> None:
        def zoomed(points: Points, shift: float = 0) -> Points:
            return [(ZOOM * (x + shift), ZOOM * (y + shift)) for x, y in points]

        edge = tuple(level // 2 for level in self.colour)
        canvas.polygon(zoomed(self.outline(), 1.5), fill=(22, 24, 26))
        canvas.polygon(zoomed(self.outline()), fill=self.colour, outline=edge, width=ZOOM)
        if CLASSES[self.kind] == "bolt":
            for u in np.arange(-0.3, 1.3, 0.2):
                canvas.line(zoomed(self.placed([(u, -0.35), (u + 0.1, 0.35)])), edge, ZOOM)
        else:
            hole = self.placed(regular(40, 0.48 if CLASSES[self.kind] == "nut" else 0.58))
            canvas.polygon(zoomed(hole), fill=(38, 44, 44), outline=edge, width=ZOOM)


def regular(corners: int, radius: float) -> Points:
    angles = (2 * math.pi * corner / corners for corner in range(corners))
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


def random_part(draws: random.Random) -> Part:
    x, y = draws.uniform(34, WIDTH - 34), draws.uniform(34, HEIGHT - 34)
    size, angle = draws.uniform(14, 22), draws.uniform(0, 2 * math.pi)
    return Part(draws.randrange(3), x, y, size, angle, draws.choice(METALS))


def scattered(draws: random.Random) -> list[Part]:
    parts: list[Part] = []
    for part in (random_part(draws) for _ in range(draws.randint(4, 9))):
        if all(math.dist((part.x, part.y), (one.x, one.y)) > 26 for one in parts):
            parts.append(part)
    return parts


def photo(parts: list[Part], seed: int) -> Image.Image:
    noise = np.random.default_rng(seed)
    stains = Image.fromarray(noise.integers(35, 95, (5, 6, 1), np.uint8).repeat(3, 2))
    image = stains.resize((ZOOM * WIDTH, ZOOM * HEIGHT), Image.Resampling.BICUBIC)
    for part in parts:
        part.draw(ImageDraw.Draw(image))
    pixels = np.asarray(image.reduce(ZOOM)) * noise.uniform(0.8, 1.1, 3)
    pixels += noise.normal(0, 4, (HEIGHT, WIDTH, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_photos(folder: pathlib.Path, count: int, draws: random.Random) -> None:
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for number in range(count):
        parts = scattered(draws)
        photo(parts, number).save(folder / f"images/{number:03}.jpg", quality=90)
        if number % 20 == 7:
            parts[0] = replace(parts[0], kind=2 if parts[0].kind == 1 else 1)
        if number % 20 == 13:
            del parts[0]
        rows = []
        for part in parts:
            left, top, right, bottom = np.divide(part.box(), [WIDTH, HEIGHT] * 2)
            values = ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
            rows.append(f"{part.kind} {' '.join(f'{value:.4f}' for value in values)}\n")
        (folder / f"labels/{number:03}.txt").write_text("".join(rows))


def write_video(path: pathlib.Path, frames: int, draws: random.Random) -> None:
    """Each part goes from one side to the other, and those in a pair meet on the way."""
    journeys = []
    for lane in range(3):
        for start, end in ((34, WIDTH - 34), (WIDTH - 34, 34)):
            y, drift = 50 + 70 * lane, draws.uniform(-14, 14)
            part = replace(random_part(draws), x=start, y=y + drift + (8 if start < end else -8))
            journeys.append((part, end - start, -2 * drift, draws.uniform(-2, 2)))
    tracks = []
    with path.open("xb") as video:
        for share in np.linspace(0, 1, frames):
            parts = [
                replace(p, x=p.x + share * dx, y=p.y + share * dy, angle=p.angle + share * turn)
                for p, dx, dy, turn in journeys
            ]
            photo(parts, 1000).save(video, "JPEG", quality=90)
            tracks.append([part.box() for part in parts])
    path.with_suffix(".json").write_text(json.dumps(tracks))


def main() -> None:
    draws = random.Random(0)
    write_photos(pathlib.Path("photos"), 200, draws)
    pathlib.Path("new").mkdir()
    for number in range(6):
        photo(scattered(draws), 500 + number).save(f"new/{number}.jpg", quality=90)
    write_video(pathlib.Path("belt.mjpeg"), 150, draws)


if __name__ == "__main__":
    main()
