"""Which of a function's variables need no reference count, and which need no place on the stack."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import ir
from numba.core.registry import cpu_target

OWNED = "a new reference"  # which is no variable's name


@cache
def has_references(kind: Any) -> bool:
    return cpu_target.target_context.data_model_manager[kind].contains_nrt_meminfo()


def assignments(function: Any) -> dict[str, list[tuple[int, Any]]]:
    """For each variable, the block and the value of every assignment to it."""
    found = defaultdict(list)
    for label, block in function.blocks.items():
        for statement in block.find_insts(ir.Assign):
            found[statement.target.name].append((label, statement.value))
    return found


def uncounted(
    assigned: dict[str, list[tuple[int, Any]]], typemap: Any, lenders: Callable[[Any], list[str]]
) -> set[str]:
    """The variables that hold no memory, or only memory that outlives the function.

    `lenders` names the variables whose memory a value shares, or gives OWNED.
    """
    names = set(assigned)
    sources = {
        name: {lender for _, value in values for lender in lenders(value)}
        for name, values in assigned.items()
        if has_references(typemap[name])
    }
    while owners := {name for name in names & sources.keys() if not sources[name] <= names}:
        names -= owners
    return names


def in_registers(
    function: Any, assigned: dict[str, list[tuple[int, Any]]], uncounted: set[str]
) -> set[str]:
    """The variables that are assigned once, in a block that comes before every block that reads
    them. One that is counted must not leave its block, as other paths may release it."""
    lifetime = function.variable_lifetime
    dominators = lifetime.cfg.dominators()
    homes = {name: values[0][0] for name, values in assigned.items() if len(values) == 1}
    for label, names in lifetime.usedefs.usemap.items():  # what it reads from other blocks
        for name in names & homes.keys():
            home = homes[name]
            if not (name in uncounted and home < label and home in dominators.get(label, ())):
                del homes[name]
    return set(homes)
