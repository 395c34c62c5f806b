"""The paints that all the models share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Paint:
    name: str
    srgb: int  # 0xRRGGBB
    roughness: float = 0.85
    glow: float = 0.0  # the share of its colour that it gives off unlit
    alpha: float = 1.0

    @property
    def linear(self) -> list[float]:
        channels = [value / 255 for value in self.srgb.to_bytes(3)]
        return [
            round(c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4, 4) for c in channels
        ]


# Scenery is muted, so that what moves stands out.
SAND = Paint("Sand", 0xE4D9C3)
SAND_DARK = Paint("Sand, dark", 0xD8CBB2)
STONE = Paint("Stone", 0xA9B1BE)
SLATE = Paint("Slate", 0x56627A)
INK = Paint("Ink", 0x252B3B, 0.5)
WHITE = Paint("White", 0xF6F4EE, 0.6)
CLOUD = Paint("Cloud", 0xFFFFFF, 1.0, glow=0.4)
GRASS = Paint("Grass", 0x8DBB63)
LEAF = Paint("Leaf", 0x4E9463)
EARTH = Paint("Earth", 0x97705A)
WOOD = Paint("Wood", 0xF2BA6E)
WOOD_DARK = Paint("Wood, dark", 0xC97B3A)
BRICK = Paint("Brick", 0xD47B62)

GREEN = Paint("Green", 0x2FD36B, 0.35)
RED = Paint("Red", 0xF5333F, 0.4)
BLUE = Paint("Blue", 0x3B8CEB, 0.45)
YELLOW = Paint("Yellow", 0xFFC733, 0.45)
ORANGE = Paint("Orange", 0xFF8433, 0.45)
PURPLE = Paint("Purple", 0x8F6BE8, 0.45)
TEAL = Paint("Teal", 0x25BDBD, 0.45)

RED_GLOW = Paint("Red, glowing", 0xFF2230, 0.4, glow=0.5)
YELLOW_GLOW = Paint("Yellow, glowing", 0xFFD24A, 0.4, glow=0.6)
CYAN_GLOW = Paint("Cyan, glowing", 0x8CF5FF, 0.4, glow=0.7)
GLASS = Paint("Glass", 0x9FDCFF, 0.15, alpha=0.35)
