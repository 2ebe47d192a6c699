"""Photographs and sentences, each split into a part to calibrate with and a part to judge by."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from engines import Inputs
from sprat._cli.demo_models.encoder import Encoder

# Those that scikit-image ships in its wheel. No photograph is on both sides.
_CALIBRATION_PHOTOGRAPHS = (
    "astronaut.png brick.png clock_motion.png coffee.png grass.png hubble_deep_field.jpg "
    "page.png retina.jpg"
)
_HELD_OUT_PHOTOGRAPHS = (
    "camera.png chelsea.png coins.png gravel.png ihc.png moon.png motorcycle_left.png rocket.jpg"
)
# The side of each square as a share of the shorter side, and its place along the slack.
_CROPS = ((1.0, 0.5, 0.5), (0.7, 0.0, 0.0), (0.7, 1.0, 1.0), (0.5, 0.5, 0.5))
_SIDE = 224
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_STD = np.array([0.229, 0.224, 0.225], np.float32)

# Written for this benchmark by a language model. Even lines calibrate, and odd ones judge.
_SENTENCES = """\
The ferry leaves at dawn unless the fog is too thick.
A kettle whistled somewhere at the back of the shop.
How do I reset my password?
Where can I buy a ticket for the night train?
Interest rates rose for the third time this year, and house prices began to fall.
The company reported a loss of 4.2 million euros in the second quarter.
Whisk the eggs with sugar until they are pale and thick.
Let the dough rest overnight in a cool place.
The goalkeeper saved two penalties in the final.
She finished the marathon in just under three hours.
Mitochondria turn nutrients into energy that the cell can use.
Light from the nearest star takes about four years to reach us.
Thanks!
Good morning.
My laptop will not wake from sleep after the latest update.
The program crashes when the input file is empty.
The court ruled that the contract had never been valid.
Parliament will vote on the new budget on Thursday.
I loved the first half of the film, but the ending made no sense at all.
The hotel was clean and quiet, although breakfast was a disappointment.
Take one tablet twice a day with food.
He has had a cough and a mild fever since Monday.
Heavy snow closed the mountain pass for a week.
Tomorrow will be sunny, with a light wind from the west.
The Romans built roads that are still in use today.
The printing press spread across Europe within fifty years.
Two dogs are chasing a ball along the beach.
A child in a red coat is feeding the ducks.
Could you move our meeting to 3 pm?
Please send me the signed form by Friday.
The orchestra tuned while the audience found their seats.
Her second novel is set in a lighthouse off the coast of Norway.
Every even number greater than two seems to be the sum of two primes.
A triangle's angles add up to 180 degrees.
cheap flights to Lisbon in March
best running shoes for flat feet
Bees find their way home by the position of the sun.
Old oak trees shelter hundreds of kinds of insects.
Turn left at the church, cross the bridge, and the station is on your right.
The museum is closed on Mondays and public holidays.
I can't believe you ate the whole cake!
Why didn't anybody tell me about this?
The new battery charges in twenty minutes and lasts for two days.
Tighten the four bolts evenly, or the gasket will leak.
Students must hand in their essays before the end of term.
My grandmother taught herself to read at the age of forty.
Nobody answered, so we left the parcel with a neighbour.
After the storm, the whole village came out to clear the road.
"""
# ONNX Runtime's percentile calibration needs samples of one shape.
_TOKENS = 24


def photographs() -> tuple[list[Inputs], list[Inputs]]:
    return _crops(_CALIBRATION_PHOTOGRAPHS), _crops(_HELD_OUT_PHOTOGRAPHS)


def sentences(encoder: Encoder) -> tuple[list[Inputs], list[Inputs]]:
    samples = [
        {
            name: np.pad(values, ((0, 0), (0, _TOKENS - values.shape[1])))
            for name, values in encoder.tokenize([line]).items()
        }
        for line in _SENTENCES.splitlines()
    ]
    return samples[::2], samples[1::2]


def _crops(files: str) -> list[Inputs]:
    samples = []
    for file in files.split():
        with Image.open(Path(skimage.data.__file__).with_name(file)) as opened:
            picture = opened.convert("RGB")
        for share, across, down in _CROPS:
            side = share * min(picture.size)
            left, top = across * (picture.width - side), down * (picture.height - side)
            box = (left, top, left + side, top + side)
            square = picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
            values = (np.asarray(square, np.float32) / 255 - _MEAN) / _STD
            samples.append({"pixel_values": values.transpose(2, 0, 1)[None].copy()})
    return samples
