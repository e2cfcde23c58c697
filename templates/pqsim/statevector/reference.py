from typing import Any

import numpy as np


def inputs(
    rng: Any, qubits: int, WIDTH: int, TILE: int, BLOCKS: int, RUN: int, leading: int
) -> dict[str, Any]:
    """Overlapping random gates on a window of high qubits, as in the middle of a 1D circuit."""
    free = TILE - RUN
    start = (qubits - free + RUN + 1) // 2
    members = [*range(RUN), *range(start, start + free)]
    orders = [members]
    for block in range(BLOCKS):
        first = start + [(free - WIDTH) // 2, 0, free - WIDTH][block % 3]
        own = list(range(first, first + WIDTH))
        others = [qubit for qubit in members[1:] if qubit not in own] + [0]
        if qubits < 20 and block == BLOCKS - 1 > 0:
            # The lowest qubits take another path through the kernel, which the check must see too.
            own, others = [*members[1:3], 0, *members[3:WIDTH]], members[WIDTH:]
        orders.append(own[:leading] + others + own[leading:])
    orders.append(members)

    layout = np.zeros((4, 16), np.int64)
    layout[:3, :TILE] = 1 << np.array([members, orders[1], orders[-2]], np.int64)
    layout[3, :3] = 2**qubits - 1 - layout[0].sum(), 2 ** (qubits - TILE), BLOCKS
    numbers = np.concatenate([np.arange(128), 128 * np.arange(128)])
    routes = [
        numbers % 2
        + sum((numbers >> (bit + 1) & 1) * 2 << before.index(qubit) for bit, qubit in enumerate(after))
        for before, after in zip(orders, orders[1:], strict=False)
    ]
    shape = (BLOCKS, 2**WIDTH, 2**WIDTH)
    unitaries = np.linalg.qr(rng.normal(size=shape) + 1j * rng.normal(size=shape))[0]
    gates = [np.kron(u.T.real, np.eye(2)) + np.kron(u.T.imag, [[0, 1], [-1, 0]]) for u in unitaries]
    return {"gates": np.resize(gates, 8 * 128 * 128), "layout": layout, "routes": np.resize(routes, (9, 256))}


def reference(
    xp: Any, state: Any, gates: Any, layout: Any, routes: Any, WIDTH: int, TILE: int, leading: int
) -> dict[str, Any]:
    """Works out which qubits each gate has, and applies it to the whole state with no tiles."""
    psi, layout = state[:, 0] + 1j * state[:, 1], layout.tolist()
    qubits = len(psi).bit_length() - 1
    order = [stride.bit_length() - 1 for stride in layout[0][:TILE]]
    last = tuple(range(qubits - WIDTH, qubits))
    for gate, route in zip(gates.reshape(-1, 2 << WIDTH, 2 << WIDTH)[: layout[3][2]], routes.tolist()):
        sources = [route[(2 << bit) % 128] + route[128 + (2 << bit) // 128] for bit in range(TILE)]
        order = [order[source.bit_length() - 2] for source in sources]
        own = order[:leading] + order[TILE - WIDTH + leading :]
        axes = tuple(qubits - 1 - qubit for qubit in reversed(own))
        rows = xp.moveaxis(psi.reshape([2] * qubits), axes, last).reshape(-1, 2**WIDTH)
        rows = rows @ (gate[0::2, 0::2] + 1j * gate[0::2, 1::2])
        psi = xp.moveaxis(rows.reshape([2] * qubits), last, axes).reshape(-1)
    return {"state": xp.stack([psi.real, psi.imag], 1)}
