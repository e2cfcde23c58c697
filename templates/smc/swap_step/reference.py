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


def alloy(rng: Any, species: int, shape: tuple[int, ...]) -> Any:
    return np.pad(rng.integers(species, size=shape, dtype=np.int16), [(0, 0), (1, 1), (1, 1), (1, 1)], "wrap")


def inputs(
    rng: Any,
    lattice: str,
    species: int,
    shells: int,
    quadratic: int,
    planes: int,
    nx: int,
    ny: int,
    nz: int,
    link_x: int,
    link_y: int,
    link_z: int,
) -> dict[str, Any]:
    atoms = alloy(rng, species, (planes, nx, ny, nz))
    pairs = rng.integers(-200, 200, size=(shells, species, species))
    squares = rng.integers(-40, 40, size=(quadratic, species, species))
    period = geometry(lattice, (link_x, link_y, link_z))[0]
    packing = np.array({"sc": (1, 1, 1), "bcc": (1, 2, 2), "fcc": (1, 1, 2)}[lattice])
    phases = period // packing
    plane_steps = np.array([phases[1] * phases[2], phases[2], 1]) * atoms[0].size
    cell, within = np.divmod(np.arange(-5, period.max() + 5)[:, None], period)
    return {
        "atoms": atoms,
        "coupling": np.concatenate([pairs + pairs.transpose(0, 2, 1), squares]).astype(np.float32),
        "offsets": (within // packing * plane_steps + cell * [(ny + 2) * (nz + 2), nz + 2, 1]).T.copy(),
    }


def threefry(key0: int, key1: int, r0: Any, r1: Any) -> Any:
    """The first word of Threefry-2x32-20."""
    keys = (np.array([key0, key1, key0 ^ key1 ^ 0x1BD11BDA]) % 2**32).astype(np.uint32)
    r0, r1 = r0.astype(np.uint32) + keys[0], r1.astype(np.uint32) + keys[1]
    for group in range(1, 6):
        for rotation in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            r0 = r0 + r1
            r1 = (r1 << rotation | r1 >> 32 - rotation) ^ r0
        r0, r1 = r0 + keys[group % 3], r1 + keys[(group + 1) % 3] + np.uint32(group)
    return r0


def allowance(random: Any) -> Any:
    """-2^22 log2(u), rounded as the kernel rounds it: a last bit decides a few trials in a million."""
    mantissa, exponent = np.frexp((random & 0x7FFFFFFF | 1).astype(np.float32))
    log = np.zeros_like(mantissa)
    for coefficient in (63449, -327813, 806913, -1361535, 1984380, -3022061, 6050972):
        log = np.floor((log + coefficient) * (2 * mantissa - 1))
    return np.maximum((32 - exponent).astype(np.float32) * 2**22 - log, 0)


def zone_energy(species_at: Any, zone: Any, coupling: Any, shells: list[list[Any]]) -> Any:
    total = 0.0
    for site in zone:
        centre = species_at(site)
        for m, shell in enumerate(shells):
            around = np.stack([species_at(site + d) for d in shell])
            total = total + coupling[m][centre, around].sum(0)
            for t in range(coupling.shape[1] if len(shells) + m < len(coupling) else 0):
                total = total + coupling[len(shells) + m][centre, t] * (around == t).sum(0) ** 2
    return total


def reference(
    atoms: Any,
    coupling: Any,
    ledger: Any,
    lattice: str,
    shells: int,
    link_x: int,
    link_y: int,
    link_z: int,
    x: int,
    y: int,
    z: int,
    dx: int,
    dy: int,
    dz: int,
    key0: int,
    key1: int,
    first_row: int,
    beta: float,
) -> dict[str, Any]:
    period, sites, vectors = geometry(lattice, (link_x, link_y, link_z))
    centre, partner = (x, y, z), (x + dx, y + dy, z + dz)
    near = {tuple(end + d) for end in (centre, partner) for shell in vectors[:shells] for d in shell}
    # Two ghost layers: the zone's own neighbours reach further than the kernel has to look.
    inner = atoms[:, 1:-1, 1:-1, 1:-1]
    wide = np.pad(inner, [(0, 0), (2, 2), (2, 2), (2, 2)], "wrap")

    def before(at: Any) -> Any:
        cell, within = np.divmod(at, period)
        inside = (slice(2 + c, 2 + c + size) for c, size in zip(cell, inner.shape[1:], strict=True))
        return wide[sites.index(tuple(within))][tuple(inside)]

    def after(at: Any) -> Any:
        return before({centre: partner, partner: centre}.get(tuple(at), at))

    old, new = (zone_energy(at, np.array(list(near)), coupling, vectors[:shells]) for at in (before, after))
    cell_x, cell_y, cell_z = np.indices(inner.shape[1:])
    random = threefry(key0, key1, first_row + cell_x * inner.shape[2] + cell_y, cell_z)
    accepted = (new - old).astype(np.float32) * np.float32(beta) <= allowance(random)

    result = inner.copy()
    for end in (centre, partner):
        cell, within = np.divmod(end, period)
        outcome = np.where(accepted, after(end), before(end))
        result[sites.index(tuple(within))] = np.roll(outcome, tuple(cell), (0, 1, 2))
    booked = np.where(accepted, new - old, 0).astype(np.int64)
    columns = [booked >> 12, booked & 4095, accepted & (before(centre) != before(partner))]
    return {
        "atoms": np.pad(result, [(0, 0), (1, 1), (1, 1), (1, 1)], "wrap"),
        "ledger": ledger + np.sum(columns, 3),
    }
