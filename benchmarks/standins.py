"""Models that cost nothing, so that a command's time is Evenhand's own."""


def text(texts):
    return [len(one) % 10 / 10 for one in texts]


def image(pictures):
    return [f"class {picture.getpixel((0, 0))[0] % 10}" for picture in pictures]
