from pathlib import Path


def generate(image, prompt, seed):
    Path(__file__).with_name("called.txt").touch()
    return [image.resize((160, 96))] * 8
