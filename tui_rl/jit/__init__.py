"""One source, compiled or interpreted. Importing this package does not import numba.

`@kernel` marks a function or a method for compiling. A `Compiled` object is an ordinary Python
object that kernels can use too. `link` calls a method without being compiled together with it.
"""

from tui_rl.jit.kernels import kernel, vector_kernel
from tui_rl.jit.objects import Compiled, link

__all__ = ["Compiled", "kernel", "link", "vector_kernel"]
