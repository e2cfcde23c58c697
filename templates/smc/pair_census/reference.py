import itertools
from typing import Any

import numpy as np

# Grid points along a unit cell's edge, and the squared lengths of the shells on that grid.
GRIDS = {"sc": (1, (1, 2, 3)), "bcc": (2, (3, 4, 8)), "fcc": (2, (2, 4, 6))}


def geometry(lattice: str, links: tuple[int, ...]) -> tuple[Any, list[Any], list[list[Any]]]:
    """A link cell's edges, its sites in the order of their planes, and each shell's vectors."""
    divisions, lengths = GRIDS[lattice]
    period = np.array(links) * divisions
    odd = {"sc": range(4), "bcc": (0, 3), "fcc": (0, 2)}[lattice]
    sites = [at for at in np.ndindex(*period) if sum(c % 2 for c in at) in odd]
    cube = [np.array(d) for d in itertools.product(range(-2, 3), repeat=3)]
    return period, sites, [[d for d in cube if d @ d == length] for length in lengths]


def view(atoms: Any, period: Any, sites: list[Any], at: Any) -> Any:
    """The site at grid point `at` of every link cell."""
    cell, within = np.divmod(at, period)
    inside = tuple(slice(1 + c, size - 1 + c) for c, size in zip(cell.tolist(), atoms.shape[1:], strict=True))
    return atoms[sites.index(tuple(within.tolist()))][inside]


def alloy(rng: Any, species: int, shape: tuple[int, ...]) -> Any:
    return np.pad(rng.integers(species, size=shape, dtype=np.int16), [(0, 0), (1, 1), (1, 1), (1, 1)], "wrap")


def inputs(rng: Any, species: int, planes: int, nx: int, ny: int, nz: int) -> dict[str, Any]:
    shape = (planes, nx, ny, nz)
    energy = rng.integers(-(2**24), 2**24, size=shape, dtype=np.int32).astype(np.float32)
    return {"atoms": alloy(rng, species, shape), "energy": energy}


def reference(
    atoms: Any, energy: Any, lattice: str, species: int, shells: int, link_x: int, link_y: int, link_z: int
) -> dict[str, Any]:
    period, sites, vectors = geometry(lattice, (link_x, link_y, link_z))
    planes = []
    for site, energies in zip(np.array(sites), energy, strict=True):
        centre = view(atoms, period, sites, site)
        columns = [energies.astype(np.int64).sum((1, 2))]
        for shell in vectors[:shells]:
            around = np.stack([view(atoms, period, sites, site + d) for d in shell])
            counts = [(around == t).sum(0, dtype=np.int8) for t in range(species)]
            pairs = itertools.combinations_with_replacement(range(species), 2)
            columns += [(counts[t] * (centre == s)).sum((1, 2), dtype=np.int64) for s, t in pairs]
        planes.append(np.stack(columns, 1))
    return {"census": np.stack(planes)}
