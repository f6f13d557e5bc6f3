"""One source, compiled or interpreted. Importing this package does not import numba.

A `Compiled` object is an ordinary object that compiled code can use too. Its methods, and the
functions that they call, are compiled when compiled code reaches them. `@kernel` marks one that
is compiled even when Python calls it. `link` calls a method that is compiled apart from its caller.

On its way to machine code, which `compiler` asks for and `cache` keeps, a function goes through:

    binding                     its callees become kernels
    pipeline, passes            numba's passes over it, with `semantics` and `checks` among them
    inference                   its types, to which `object_types` and `dual_types` add ours
    instructions                LLVM's instructions, with `arrays` and `variables`
    libraries                   inlining, and LLVM's optimiser
"""

from tui_rl.jit.kernels import flat, kernel, unchecked_kernel, vector_kernel
from tui_rl.jit.objects import Compiled, link, python_link

__all__ = ["Compiled", "flat", "kernel", "link", "python_link", "unchecked_kernel", "vector_kernel"]
