"""How launches with one fingerprint reach the device. No route holds on to a call's tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _native
from .host import Host
from .kernel import Call, Kernel

Route = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


class TooManyPrograms(Exception):
    """A launch has outgrown the configuration of its route. Nothing was launched."""


class Convention(NamedTuple):
    """How a binary is launched. This is private to Triton, so only tested releases have one."""

    launch: Callable[..., Any]
    #: The arguments between the stream and the kernel's own.
    fixed: tuple[Any, ...]
    #: The kernel's parameters that it takes.
    taken: list[str]
    #: Whether a profiler is listening.
    is_hooked: Callable[[], Any]


def convention(kernel: Kernel, host: Host, binary: Any) -> Convention | None:
    import triton

    release = (host.backend, *triton.__version__.split(".")[:2])
    if release not in (("npu", "3", "2"), ("cuda", "3", "6")):
        return None
    launcher, unhooked = binary.run, (binary.packed_metadata, None, None, None)
    hooks = type(binary) if host.backend == "npu" else triton.knobs.runtime

    def is_hooked() -> Any:
        enter, leave = hooks.launch_enter_hook, hooks.launch_exit_hook
        return getattr(enter, "calls", enter) or getattr(leave, "calls", leave)

    if host.backend == "npu":
        taken = [name for name in kernel.names if name not in kernel.constexprs]
        return Convention(launcher, (binary.function, *unhooked), taken, is_hooked)
    if launcher.global_scratch_size or launcher.profile_scratch_size:
        return Convention(launcher, (binary.function, *unhooked), kernel.names, is_hooked)
    fixed = (binary.function, launcher.launch_cooperative_grid, launcher.launch_pdl, None, None, *unhooked)
    return Convention(launcher.launch, fixed, kernel.names, is_hooked)


def through_triton(kernel: Kernel, function: Any, added: dict[str, Any]) -> Route:
    def route(grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        keywords = {**kwargs, **added}
        if kernel.is_interpreted:
            keywords = {name: value for name, value in keywords.items() if name in kernel.names}
        return function.run(*args, grid=grid, warmup=False, **keywords)

    return route


def start(call: Call, config: Any) -> tuple[Any, Route]:
    """Launches `call`. Gives the binary, and the shortest route for later calls with its fingerprint."""
    kernel, added, args = call.kernel, call.keywords(config), tuple(call.args)
    if config.pre_hook:
        config.pre_hook(call.arguments(config))
    if kernel.is_interpreted or not kernel.has_only_heuristics:
        route = through_triton(kernel, kernel.fn, added)
        binary = route(call.grid, args, call.kwargs)
    elif kernel.heuristics:
        route = by_heuristics(kernel, call.host, added)
        binary = route(call.grid, args, call.kwargs)
    else:
        binary, route = start_jitted(call, added)
    if not config.pre_hook:
        return binary, route

    def with_hook(grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        config.pre_hook(dict(zip(kernel.names, args), **kwargs, **added))
        return route(grid, args, kwargs)

    return binary, with_hook


def by_heuristics(kernel: Kernel, host: Host, added: dict[str, Any]) -> Route:
    """Heuristics may read anything, so they run each time, and what they give picks the route."""
    routes: dict[Hashable, Route] = {}
    added = {name: value for name, value in added.items() if name not in kernel.heuristics}

    def route(grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        meta, found = dict(zip(kernel.names, args), **kwargs, **added), {}
        for name, heuristic in kernel.heuristics.items():
            meta[name] = found[name] = heuristic(meta)
        fingerprint, keywords = kernel.fingerprint(None, (), found), {**kwargs, **found}
        if known := routes.get(fingerprint):
            return known(grid, args, keywords)
        binary, routes[fingerprint] = start_jitted(Call(kernel, host, grid, args, keywords), added)
        return binary

    return route


def start_jitted(call: Call, added: dict[str, Any]) -> tuple[Any, Route]:
    """Its route goes straight to the binary, if the fingerprint proves that Triton would pick that."""
    kernel, usual = call.kernel, through_triton(call.kernel, call.kernel.jitted, added)
    binary = usual(call.grid, tuple(call.args), call.kwargs)
    run_time = (
        value for name, value in call.named.items() if name not in kernel.constexprs and name in kernel.names
    )
    is_plain = (
        binary is not None
        and "stream" not in call.named
        and all(map(_native.Fingerprint.sees_through, run_time))
    )
    found = convention(kernel, call.host, binary) if is_plain else None
    return binary, direct(call, added, binary, found, usual) if found and found.taken else usual


def direct(call: Call, added: dict[str, Any], binary: Any, found: Convention, usual: Route) -> Route:
    from triton.runtime import driver

    (launch, fixed, taken, is_hooked), kernel, given = found, call.kernel, list(call.named)
    constants = {name: {**kernel.defaults, **added}[name] for name in kernel.names if name not in given}
    tail = tuple(constants[name] for name in taken if name in constants)
    offered = [*given, *(name for name in taken if name in constants)]
    # The last entry keeps the result a tuple where there is one argument, and is cut off again.
    reorder = None if offered == taken else operator.itemgetter(*map(offered.index, taken), 0)
    stream_of, device = driver.active.get_current_stream, driver.active.get_current_device()
    most_programs, pre_run_hooks = call.host.chip.max_programs, kernel.jitted.pre_run_hooks
    watched = [(scope, name, value) for (name, _), (value, scope) in kernel.jitted.used_global_vals.items()]

    def route(grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if pre_run_hooks or is_hooked() or (watched and any(s.get(n) != v for s, n, v in watched)):
            return usual(grid, args, kwargs)
        values = (*args, *kwargs.values()) if kwargs else args
        if callable(grid):
            meta = constants.copy()
            meta.update(zip(given, values))
            grid = grid(meta)
        x, y, z = (grid[0], 1, 1) if len(grid) == 1 else (*grid, 1)[:3]
        if x * y * z > most_programs:
            raise TooManyPrograms
        values = reorder(values + tail)[:-1] if reorder else values + tail
        launch(x, y, z, stream_of(device), *fixed, *values)
        return binary

    return route
