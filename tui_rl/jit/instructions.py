"""Turning a typed function into LLVM's instructions.

Compile time follows the number of instructions, and numba writes many that LLVM only removes again.
So the commonest operations get shorter ones here, with the same results. The rest are numba's.
"""

import operator
from functools import partial
from typing import Any

from numba.core import cgutils, ir, types
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.core.lowering import Lower
from numba.cpython.builtins import do_minmax

from tui_rl.jit import arrays, variables
from tui_rl.jit.arrays import INT, ONE, WORD, ZERO, pack
from tui_rl.jit.inference import TYPING, number_builtin
from tui_rl.jit.intrinsics import borrowed
from tui_rl.jit.object_types import NUMBER, LinkType, MethodType, ObjectType, link_target
from tui_rl.user_code import LIBRARIES

LONGEST = WORD(2**63 - 1)  # the end of a slice that names none
RANGE_ITEM = types.Pair(types.int64, types.boolean)  # a number, and whether there was one
STEP = 2  # in a range's struct, after its start and stop


def _lends_its_result(callee: Any) -> bool:
    return isinstance(callee, LinkType) or callee == TYPING.resolve_value_type(borrowed)


class LeanLower(Lower):
    """numba's `Lower` calls these methods as it goes through a function."""

    # Variables

    def _find_singly_assigned_variable(self) -> None:
        function = self.func_ir
        self._blk_local_varmap: dict[str, Any] = {}
        self._singly_assigned_vars: set[str] = set()
        self._uncounted: set[str] = set()
        self._is_counting = True
        if not function.is_generator:  # whose variables outlive a call
            assigned = variables.assignments(function)
            self._uncounted = variables.uncounted(assigned, self.fndesc.typemap, self._lenders)
            self._singly_assigned_vars = variables.in_registers(function, assigned, self._uncounted)

    def _lenders(self, value: Any) -> list[str]:
        """The variables whose memory this value shares, or OWNED if it needs a reference count.

        An argument has none, as its caller keeps it alive. Nor has an object's attribute.
        """
        match value:
            case ir.Arg():
                return []
            case ir.Var():
                return [value.name]
            case ir.Expr(op="build_tuple"):
                return [item.name for item in value.items]
            case ir.Expr(op="getattr") if isinstance(self.typeof(value.value.name), ObjectType):
                return []
            case ir.Expr(op="call") if _lends_its_result(self.typeof(value.func.name)):
                return []
            case ir.Expr() if self._index_of(value) or self._array_attribute(value) == "T":
                return [value.value.name]
        return [variables.OWNED]

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._uncounted and name not in self._singly_assigned_vars:
            self.builder.store(value, self.getvar(name))
        else:
            super().storevar(value, name, argidx)

    def incref(self, kind: Any, value: Any) -> None:
        if self._is_counting and variables.has_references(kind):
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if variables.has_references(kind):
            super().decref(kind, value)

    # Statements

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder = arrays.Builder(self.entry_block)
        self.call_helper = self.call_conv.init_call_helper(self.builder)
        self._out_of_bounds: Any = None  # the block that raises IndexError
        self._jumps: dict[Any, Any] = {}  # the instruction that ends each of numba's blocks
        self._has_try = bool(self.func_ir.func_id.code.co_exceptiontable)
        self._results: dict[Any, Any] = {}  # a place for callees to return each type in

    def extract_function_arguments(self) -> Any:
        values = super().extract_function_arguments()
        if not self.flags.forceinline:  # otherwise its caller knows
            known = partial(arrays.with_known_stride, self.builder)
            self.fnargs = [*map(known, self.fndesc.argtypes, values)]
        return self.fnargs

    def lower_block(self, block: Any) -> None:
        dropped = self._uncounted
        block.body = [s for s in block.body if not (isinstance(s, ir.Del) and s.value in dropped)]
        super().lower_block(block)
        self._jumps[id(block.terminator)] = self.builder.block.terminator

    def lower_normal_function(self, description: Any) -> None:
        super().lower_normal_function(description)
        self.builder.drop_unused()
        if not self.flags.fastmath:  # a vector kernel's loops are long
            self._keep_loops_small()

    def _keep_loops_small(self) -> None:
        """Most are short, so unrolling them only costs LLVM time."""
        hints = [["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", INT(1)]]
        for loop in self.func_ir.variable_lifetime.cfg.loops().values():
            node = arrays.loop_hints(self.module, *hints)
            for label in loop.body:
                jump = self.blocks[label].terminator
                if loop.header in jump.get_targets():
                    self._jumps[id(jump)].set_metadata("llvm.loop", node)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):
            name = statement.target.name
            self._is_counting = name not in self._uncounted
            value = self.lower_assign(self.typeof(name), statement)
            self._is_counting = True
            self.storevar(value, name)
        elif not (isinstance(statement, ir.SetItem | ir.StaticSetItem) and self._store(statement)):
            super().lower_inst(statement)

    def return_exception(self, kind: Any, arguments: Any = None, loc: Any = None) -> None:
        """Only the user's own lines are named. Ours may have been compiled in another folder."""
        is_own = loc is not None and not loc.filename.startswith(LIBRARIES)
        super().return_exception(kind, arguments, loc if is_own else None)

    # Expressions

    def lower_expr(self, result: Any, expr: Any) -> Any:
        builder = self.builder
        if index := self._index_of(expr):
            return self._load(result, expr, index)
        attribute = self._array_attribute(expr)
        if attribute in arrays.ATTRIBUTES:
            array = self.loadvar(expr.value.name)
            return builder.extract_value(array, arrays.ATTRIBUTES[attribute])
        if attribute == "T":
            value = arrays.transposed(builder, self.loadvar(expr.value.name))
            self.incref(result, value)
            return value
        if expr.op in ("getiter", "iternext", "pair_first", "pair_second"):
            value = self._iterate(result, expr)
            if value is not None:
                return value
        return super().lower_expr(result, expr)

    def lower_binop(self, result: Any, expr: Any, function: Any) -> Any:
        call, context = self.fndesc.calltypes[expr], self.context
        if function is operator.pow or not all(isinstance(kind, NUMBER) for kind in call.args):
            return super().lower_binop(result, expr, function)
        operands = [*map(self._cast_var, (expr.lhs, expr.rhs), call.args)]
        function = TYPING.resolve_value_type(function)
        typed = TYPING.resolve_function_type(function, call.args, {})
        value = context.get_function(function, typed)(self.builder, operands)
        return context.cast(self.builder, value, call.return_type, result)

    def lower_call(self, result: Any, expr: Any) -> Any:
        callee, call = self.typeof(expr.func.name), self.fndesc.calltypes[expr]
        value = None
        if isinstance(callee, types.Dispatcher | MethodType | LinkType):
            if not isinstance(call.return_type, types.Optional):
                value = self._call_compiled(callee, call, expr)
        elif isinstance(callee, types.Function) and not expr.kws:
            value = self._call_builtin(callee, call, expr)
        if value is None:
            return super().lower_call(result, expr)
        return self.context.cast(self.builder, value, call.return_type, result)

    # Calls

    def _call_builtin(self, callee: Any, call: Any, expr: Any) -> Any:
        """None, for a call that is left to numba."""
        context, builder, function = self.context, self.builder, callee.typing_key
        arguments = partial(self.fold_call_args, callee, call, expr.args, expr.vararg, ())
        if number_builtin(callee, call.args) and function in (min, max):
            beats = operator.lt if function is min else operator.gt
            return do_minmax(context, builder, call.args, arguments(), beats)
        if number_builtin(callee, call.args):
            return context.cast(builder, *arguments(), *call.args, call.return_type)
        if function is len and isinstance(call.args[0], types.Array):
            return builder.extract_value(builder.extract_value(arguments()[0], arrays.SHAPE), 0)
        if function is range and call.return_type == types.range_state64_type:
            if len(call.args) == 1:
                return self._struct(call.return_type, ZERO, *arguments(), ONE)
            if len(call.args) == 2:
                return self._struct(call.return_type, *arguments(), ONE)
        if function is slice and call.return_type == types.slice2_type and len(call.args) == 2:
            bounds = zip(call.args, arguments(), (ZERO, LONGEST), strict=True)
            start, stop = (end if kind == types.none else bound for kind, bound, end in bounds)
            return self._struct(call.return_type, start, stop, ONE)
        return None

    def _call_compiled(self, callee: Any, call: Any, expr: Any) -> Any:
        """The callee gets this function's own slot for an exception, so none has to be copied."""
        context, builder, result = self.context, self.builder, call.return_type
        kinds = call.args
        values = self.fold_call_args(callee, call, expr.args, expr.vararg, expr.kws)
        if isinstance(callee, LinkType):
            kinds = (types.voidptr, *kinds)
            function_type = self.call_conv.get_function_type(result, kinds)
            function, owner = link_target(builder, self.loadvar(expr.func.name), function_type)
            values = [owner, *values]
        else:
            if isinstance(callee, MethodType):
                kinds, values = (callee.instance, *kinds), [self.loadvar(expr.func.name), *values]
                callee = callee.kernel
            compiled = callee.dispatcher.overloads[kinds]
            context.add_linking_libs([compiled.library])
            function = context.declare_function(builder.module, compiled.fndesc)

        if result not in self._results:
            content = self.call_conv.get_return_type(result).pointee
            self._results[result] = cgutils.alloca_once(builder, content)
        returned = self._results[result]
        error = self.call_conv._get_excinfo_argument(builder.function)
        values = context.get_arg_packer(kinds).as_arguments(builder, values)
        status = builder.call(function, [returned, error, *values])
        failed, done = builder.append_basic_block(), builder.append_basic_block()
        switch = builder.switch(status, failed)
        for code in (RETCODE_OK, RETCODE_NONE):
            switch.add_case(code, done)
        switch.set_weights([1, 99, 99])
        builder.position_at_end(failed)
        if self._has_try:  # numba's code that follows a call looks for the error
            with builder.if_then(self.call_conv.check_try_status(builder).in_try):
                builder.branch(done)
        builder.ret(status)
        builder.position_at_end(done)
        value = context.get_returned_value(builder, result, builder.load(returned))
        return arrays.uncounted(builder, result, value) if isinstance(callee, LinkType) else value

    # Ranges

    def _struct(self, kind: Any, *fields: Any) -> Any:
        return pack(self.builder, self.context.get_constant_null(kind), dict(enumerate(fields)))

    def _iterate(self, result: Any, expr: Any) -> Any:
        """A step of a loop over a range. None, for one that is left to numba."""
        kind = self.typeof(expr.value.name)
        if kind not in (types.range_state64_type, types.range_iter64_type, RANGE_ITEM):
            return None
        value = self.loadvar(expr.value.name)
        if kind == RANGE_ITEM:
            return self.builder.extract_value(value, int(expr.op == "pair_second"))
        if expr.op == "iternext":
            return self._next_in_range(result, value)
        is_simple = kind != result and self.builder.extract_value(value, STEP) is ONE
        return self._range_iterator(result, value) if is_simple else None

    def _range_iterator(self, kind: Any, state: Any) -> Any:
        builder = self.builder
        start, stop, step = cgutils.unpack_tuple(builder, state, 3)
        count = arrays.at_least_zero(builder, builder.sub(stop, start))
        upcoming, remaining = (cgutils.alloca_once_value(builder, n) for n in (start, count))
        if builder.is_natural(start):
            builder.naturals.add(upcoming)  # and so is all that it will hold
        return self._struct(kind, upcoming, stop, step, remaining)

    def _next_in_range(self, pair: Any, iterator: Any) -> Any:
        builder = self.builder
        upcoming, stop, step, remaining = cgutils.unpack_tuple(builder, iterator, 4)
        value, count = builder.load(upcoming), builder.load(remaining)
        if builder.is_natural(upcoming):
            builder.naturals.add(value)
        # From i < stop, LLVM sees at once which checks of an index it can drop.
        if step is ONE:
            is_more = builder.icmp_signed("<", value, stop)
        else:
            is_more = builder.icmp_signed("<", ZERO, count)
        with builder.if_then(is_more):
            builder.store(builder.add(value, step, flags=["nsw"] if step is ONE else []), upcoming)
            builder.store(builder.sub(count, ONE, flags=["nsw"]), remaining)
        return self._struct(pair, value, is_more)

    # Indexing

    def _array_attribute(self, expr: Any) -> str:
        is_read = expr.op == "getattr" and type(self.typeof(expr.value.name)) is types.Array
        return expr.attr if is_read else ""

    def _index_of(self, expr: Any) -> Any:
        """The index, if this reads an array in a way that `arrays` knows."""
        if expr.op not in ("getitem", "static_getitem"):
            return None
        index = expr.index if expr.op == "getitem" else expr.index_var
        is_known = index and arrays.index_kinds(*map(self.typeof, (expr.value.name, index.name)))
        return index if is_known else None

    def _select(self, array: Any, index: Any) -> tuple[Any, Any, dict[int, Any]]:
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        value, indices = self.loadvar(array.name), [self.loadvar(index.name)]
        if isinstance(index_kind, types.BaseTuple):
            indices = cgutils.unpack_tuple(self.builder, indices[0], len(index_kind))
        typed = [*zip(arrays.index_kinds(kind, index_kind), indices, strict=True)]
        require = self._require_in_bounds if self.context.enable_boundscheck else None
        return value, *arrays.select(self.context, self.builder, kind, value, typed, require)

    def _load(self, result: Any, expr: Any, index: Any) -> Any:
        context, builder, kind = self.context, self.builder, self.fndesc.calltypes[expr].return_type
        array, data, kept = self._select(expr.value, index)
        if kept:
            value = arrays.view(builder, context.get_value_type(kind), array, data, kept)
            self.incref(kind, value)
        else:
            value = context.unpack_value(builder, kind, data)
        return context.cast(builder, value, kind, result)

    def _store(self, statement: Any) -> bool:
        """Write one item of an array. Return False for any other store, which is left to numba."""
        index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
        kind = self.typeof(statement.target.name)
        kinds = arrays.index_kinds(kind, self.typeof(index.name))
        if not kinds or sum(isinstance(k, types.Integer) for k in kinds) < kind.ndim:
            return False
        given = self.fndesc.calltypes[statement].args[2]
        value = self._cast_var(statement.value, given)
        value = self.context.cast(self.builder, value, given, kind.dtype)
        _, data, _ = self._select(statement.target, index)
        self.context.pack_value(self.builder, kind.dtype, value, data)
        return True

    def _require_in_bounds(self, condition: Any) -> None:
        builder = self.builder
        if self._has_try or not self._out_of_bounds:  # otherwise all share one block
            self._out_of_bounds = builder.append_basic_block()
            with builder.goto_block(self._out_of_bounds):
                self.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
        in_bounds = builder.append_basic_block()
        builder.cbranch(condition, in_bounds, self._out_of_bounds).set_weights([99, 1])
        builder.position_at_end(in_bounds)
