"""Real beer styles, and made-up names for the simulated beers."""

import numpy as np

from aftertaste.model.kernels.arrays import Nums

# How much of an acquired taste each style is made to be. Only the relative sizes matter.
STYLES = {
    "Amber Ale": -0.4,
    "Barleywine": 1.0,
    "Belgian Tripel": 0.5,
    "Bitter": -0.2,
    "Blonde Ale": -0.8,
    "Brown Ale": -0.3,
    "Double IPA": 1.1,
    "Dunkel": -0.3,
    "Flanders Red": 1.2,
    "Fruit Beer": -1.1,
    "Gueuze": 1.7,
    "Hefeweizen": -0.5,
    "IPA": 0.6,
    "Imperial Stout": 1.5,
    "Kölsch": -0.6,
    "Light Lager": -1.8,
    "Pale Ale": 0.1,
    "Pale Lager": -1.5,
    "Pilsner": -0.7,
    "Porter": 0.3,
    "Rauchbier": 0.8,
    "Saison": 0.6,
    "Sour Ale": 1.4,
    "Witbier": -0.7,
}

_FIRST = (
    "Ashen Bashful Brass Brisk Cobalt Copper Crooked Distant Drowsy Dusty Early Errant Foggy Frosted Gilded Hasty "
    "Hollow Humble Idle Jolly Lanky Lonesome Lucky Midnight Mossy Northern Patient Quiet Restless Rusty Salted "
    "Secret Slate Stubborn Sunken Tangled Tidal Velvet Wandering Windward"
)
_SECOND = (
    "Abacus Almanac Anvil Badger Barge Beacon Bellows Bramble Canal Chimney Compass Curlew Dovecote Ferry Furrow "
    "Gable Harbour Hedgerow Heron Inkwell Kettle Kiln Lantern Lapwing Ledger Magpie Marten Meadow Millrace Orchard "
    "Paddle Plough Quarry Rafter Semaphore Sextant Sundial Thimble Towpath Weathervane"
)


def beer_names(style: Nums, seed: int) -> list[str]:
    """A different name for each beer, such as "Foggy Heron Gueuze"."""
    pairs = [f"{first} {second}" for first in _FIRST.split() for second in _SECOND.split()]
    pairs = [pairs[num] for num in np.random.default_rng(seed).permutation(len(pairs))]
    styles, names = list(STYLES), []
    for item, num in enumerate(style.tolist()):
        batch, pair = divmod(item, len(pairs))
        names.append(f"{pairs[pair]} {styles[num]}" + (f" No. {batch + 1}" if batch else ""))
    return names
