//! The standard gates: those of `qelib1.inc` and Qiskit's additions, with Qiskit's global phases.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, PI};

use num_complex::Complex64;

use super::unitary::Unitary;

/// No standard gate has more qubits, or more angles, than this.
pub(super) const MAX_OPERANDS: usize = 4;

pub(super) type Angles = [f64; MAX_OPERANDS];

#[derive(Debug)]
pub(super) struct Standard {
    pub name: &'static str,
    pub angles: usize,
    pub qubits: usize,
    pub matrix: fn(Angles) -> Unitary,
}

const fn gate(name: &'static str, angles: usize, qubits: usize, matrix: fn(Angles) -> Unitary) -> Standard {
    Standard { name, angles, qubits, matrix }
}

const O: Complex64 = Complex64::ZERO;
const L: Complex64 = Complex64::ONE;
const I: Complex64 = Complex64::I;

pub(super) static STANDARD: &[Standard] = &[
    gate("cx", 0, 2, |_| x().controlled(1)),
    gate("cz", 0, 2, |_| z().controlled(1)),
    gate("u3", 3, 1, u),
    gate("u", 3, 1, u),
    gate("U", 3, 1, u),
    gate("CX", 0, 2, |_| x().controlled(1)),
    gate("u2", 2, 1, |a| u([FRAC_PI_2, a[0], a[1], 0.0])),
    gate("u1", 1, 1, |a| phase(a[0])),
    gate("p", 1, 1, |a| phase(a[0])),
    gate("id", 0, 1, |_| Unitary::identity(1)),
    gate("u0", 1, 1, |_| Unitary::identity(1)),
    gate("delay", 1, 1, |_| Unitary::identity(1)),
    gate("x", 0, 1, |_| x()),
    gate("y", 0, 1, |_| y()),
    gate("z", 0, 1, |_| z()),
    gate("h", 0, 1, |_| h()),
    gate("s", 0, 1, |_| phase(FRAC_PI_2)),
    gate("sdg", 0, 1, |_| phase(-FRAC_PI_2)),
    gate("t", 0, 1, |_| phase(FRAC_PI_4)),
    gate("tdg", 0, 1, |_| phase(-FRAC_PI_4)),
    gate("sx", 0, 1, |_| sx()),
    gate("sxdg", 0, 1, |_| rotation(x(), -FRAC_PI_2).scaled(Complex64::cis(-FRAC_PI_4))),
    gate("rx", 1, 1, |a| rotation(x(), a[0])),
    gate("ry", 1, 1, |a| rotation(y(), a[0])),
    gate("rz", 1, 1, |a| rotation(z(), a[0])),
    gate("r", 2, 1, |a| u([a[0], a[1] - FRAC_PI_2, FRAC_PI_2 - a[1], 0.0])),
    gate("cy", 0, 2, |_| y().controlled(1)),
    gate("ch", 0, 2, |_| h().controlled(1)),
    gate("cs", 0, 2, |_| phase(FRAC_PI_2).controlled(1)),
    gate("csdg", 0, 2, |_| phase(-FRAC_PI_2).controlled(1)),
    gate("csx", 0, 2, |_| sx().controlled(1)),
    gate("crx", 1, 2, |a| rotation(x(), a[0]).controlled(1)),
    gate("cry", 1, 2, |a| rotation(y(), a[0]).controlled(1)),
    gate("crz", 1, 2, |a| rotation(z(), a[0]).controlled(1)),
    gate("cu1", 1, 2, |a| phase(a[0]).controlled(1)),
    gate("cp", 1, 2, |a| phase(a[0]).controlled(1)),
    gate("cu3", 3, 2, |a| u(a).controlled(1)),
    gate("cu", 4, 2, |a| u(a).scaled(Complex64::cis(a[3])).controlled(1)),
    gate("swap", 0, 2, |_| exchange(L)),
    gate("iswap", 0, 2, |_| exchange(I)),
    gate("rxx", 1, 2, |a| rotation(pair(x(), x()), a[0])),
    gate("ryy", 1, 2, |a| rotation(pair(y(), y()), a[0])),
    gate("rzz", 1, 2, |a| rotation(pair(z(), z()), a[0])),
    gate("rzx", 1, 2, |a| rotation(pair(z(), x()), a[0])),
    gate("ecr", 0, 2, |_| ecr()),
    gate("ccx", 0, 3, |_| x().controlled(2)),
    gate("ccz", 0, 3, |_| phase(PI).controlled(2)),
    gate("cswap", 0, 3, |_| exchange(L).controlled(1)),
    gate("rccx", 0, 3, |_| Unitary::patched(3, &[(3, 3, O), (7, 7, O), (3, 7, -I), (7, 3, I), (5, 5, -L)])),
    gate("c3x", 0, 4, |_| x().controlled(3)),
    gate("c3sqrtx", 0, 4, |_| sx().controlled(3)),
    gate("rc3x", 0, 4, |_| {
        Unitary::patched(4, &[(3, 3, I), (11, 11, -I), (7, 7, O), (15, 15, O), (7, 15, L), (15, 7, -L)])
    }),
];

pub(super) fn named(name: &str) -> Option<&'static Standard> {
    STANDARD.iter().find(|gate| gate.name == name)
}

fn x() -> Unitary {
    Unitary::of([[O, L], [L, O]])
}

fn y() -> Unitary {
    Unitary::of([[O, -I], [I, O]])
}

fn z() -> Unitary {
    Unitary::of([[L, O], [O, -L]])
}

fn h() -> Unitary {
    Unitary::of([[L, L], [L, -L]]).scaled(FRAC_1_SQRT_2.into())
}

fn sx() -> Unitary {
    rotation(x(), FRAC_PI_2).scaled(Complex64::cis(FRAC_PI_4))
}

fn ecr() -> Unitary {
    Unitary::of([[O, L, O, I], [L, O, -I, O], [O, I, O, L], [-I, O, L, O]]).scaled(FRAC_1_SQRT_2.into())
}

fn phase(angle: f64) -> Unitary {
    Unitary::of([[L, O], [O, Complex64::cis(angle)]])
}

fn u([theta, phi, lambda, _]: Angles) -> Unitary {
    let (sin, cos) = (theta / 2.0).sin_cos();
    let (phi, lambda) = (Complex64::cis(phi), Complex64::cis(lambda));
    Unitary::of([[cos.into(), -lambda * sin], [phi * sin, phi * lambda * cos]])
}

/// Swaps two qubits, with `factor` where they differ.
fn exchange(factor: Complex64) -> Unitary {
    Unitary::of([[L, O, O, O], [O, O, factor, O], [O, factor, O, O], [O, O, O, L]])
}

fn pair(first: Unitary, second: Unitary) -> Unitary {
    Unitary::product(&[0, 1], [(first, &[0u8][..]), (second, &[1u8][..])])
}

/// exp(-i angle P / 2) for a product P of Pauli matrices.
fn rotation(pauli: Unitary, angle: f64) -> Unitary {
    let (sin, cos) = (angle / 2.0).sin_cos();
    let side = pauli.side();
    let entries: Vec<_> = (pauli.entries().iter().enumerate())
        .map(|(at, entry)| {
            (at / side, at % side, -I * sin * entry + if at % (side + 1) == 0 { cos } else { 0.0 })
        })
        .collect();
    Unitary::patched(side.ilog2() as usize, &entries)
}
