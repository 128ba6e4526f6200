"""Writes the C wrappers that carry a call across generations."""

from __future__ import annotations

import re

from .compare import Conversion, StatusesInPlace, StatusValue, StructCopy
from .model import Function, split_twin, split_type
from .routes import CALLEE, Adapter, Route, Router

SCALARS = {"void": "void", "char": "char", "f32": "float", "f64": "double"}

# The device attributes behind members that cudaDeviceProp lost, where the names do not follow each other.
ATTRIBUTES = {
    "deviceOverlap": "GpuOverlap",
    "kernelExecTimeoutEnabled": "KernelExecTimeout",
    "maxTexture1DLinear": "MaxTexture1DLinearWidth",
}


def generation_number(generation: str) -> int:
    major, _, minor = generation.partition(".")
    return int(major) * 100 + int(minor or 0)


def library_constant(router: Router) -> str:
    return f"LIBRARY_{router.library.name.upper()}"


class Wrappers:
    """Collects the source of each distinct wrapper, and of what wrappers call."""

    def __init__(self) -> None:
        self._types: dict[str, None] = {}
        self._helpers: dict[str, str] = {}  # text, with NAME for its name -> name
        self._wrappers: dict[str, int] = {}  # text -> number, from 1

    def _c_type(self, spelling: str, router: Router, generation: str) -> str:
        """Only the calling convention matters here, so every pointer is void and structs are words."""
        base, depth = split_type(spelling)
        if depth:
            return "void *"
        if base.startswith("struct "):
            record = router.tables[generation].records[base.removeprefix("struct ")]
            if any(field.type[0] == "f" for field in record.fields):
                raise ValueError(f"{base} would be passed in other registers than words are")
            word = "uint64_t" if record.alignment == 8 else "uint32_t"
            name = f"struct value_{record.size}" + ("_aligned" if record.alignment == 8 else "")
            self._types[f"{name} {{ {word} words[{record.size} / sizeof({word})]; }};"] = None
            return name
        if base.startswith("enum "):
            return "int32_t"
        return SCALARS.get(base) or f"{'u' * (base[0] == 'u')}int{base[1:]}_t"

    def _signature(self, function: Function, router: Router, generation: str, name: str) -> str:
        parameters = [f"{self._c_type(p.type, router, generation)} {p.name}" for p in function.parameters]
        return (
            f"{self._c_type(function.result, router, generation)} {name}({', '.join(parameters) or 'void'})"
        )

    def _helper(self, hint: str, text: str) -> str:
        return self._helpers.setdefault(text, f"{hint}_{len(self._helpers)}")

    def _status(self, router: Router, source: str, target: str, value: str) -> str:
        """Generations that number alike share a wrapper, through the newest of them."""
        numbers = [generation_number(router.numbering(generation)) for generation in (source, target)]
        if numbers[0] == numbers[1]:
            return value
        return f"abi_convert_status({library_constant(router)}, {numbers[0]}, {numbers[1]}, {value})"

    def _callee(self, router: Router, name: str, generation: str, abi: str) -> str:
        function = router.prototype(name, generation)
        found = (
            f'bound_function(&bound, {library_constant(router)}, {generation_number(generation)}, "{name}")'
        )
        call = f"function({', '.join(p.name for p in function.parameters)})"
        return self._helper(
            f"call_{name}",
            f"static {self._signature(function, router, generation, 'NAME')} {{\n"
            f"    static void *_Atomic bound;\n"
            f"    {self._signature(function, router, generation, '(*function)')} = {found};\n"
            f"    return {self._status(router, generation, abi, call)};\n}}",
        )

    def _adapter(self, router: Router, adapter: Adapter, name: str) -> str:
        function = router.prototype(adapter.name, adapter.abi)
        expression = CALLEE.sub(
            lambda m: self._callee(router, router.twin_of(m[1], name, m[2]), m[2], adapter.abi),
            adapter.expression,
        ).replace("PER_THREAD", "true" if split_twin(name)[1] else "false")
        signature = self._signature(function, router, adapter.abi, "NAME")
        if "caller" in expression:
            signature = signature.replace("(", "(int caller, ", 1).replace(", void)", ")")
        statement = expression if function.result == "void" else f"return {expression}"
        unused = "".join(f"    (void){p.name};\n" for p in function.parameters if p.name not in expression)
        return self._helper(f"adapt_{name}", f"static {signature} {{\n{unused}    {statement};\n}}")

    def _copier(self, copy: StructCopy) -> str:
        size = copy.provider_size if copy.is_input else copy.caller_size
        moves = "".join(f"    memcpy(to + {m.target}, from + {m.source}, {m.size});\n" for m in copy.moves)
        return self._helper(
            "copy", f"static void NAME(char *to, const char *from) {{\n    memset(to, 0, {size});\n{moves}}}"
        )

    def _lost_properties(self, router: Router, route: Route, copy: StructCopy, name: str) -> list[str]:
        if router.library.generations.index(route.abi) > router.library.generations.index(route.target_abi):
            return []
        attributes = router.tables[route.target_abi].enums["cudaDeviceAttr"]
        keys = {
            f.offset: "cudaDevAttr" + ATTRIBUTES.get(f.name, f.name[0].upper() + f.name[1:])
            for f in copy.dropped
        }
        abi = route.target_abi
        return [
            f"if (status == 0) {self._callee(router, 'cudaDeviceGetAttribute', abi, abi)}"
            f"((char *){name} + {offset}, {attributes[key]}, device);"
            for offset, key in keys.items()
            if key in attributes
        ]

    def _convert(
        self, router: Router, route: Route, name: str, conversion: Conversion | None
    ) -> tuple[list[str], str, list[str]]:
        """The statements before the call, the argument, and the statements after it."""
        if isinstance(conversion, StatusValue):
            return [], self._status(router, route.abi, route.target_abi, name), []
        if isinstance(conversion, StatusesInPlace):
            count = f"*(int *){conversion.count}" if conversion.count else "1"
            status = f"*(int *)((char *){name} + i * {conversion.stride} + {conversion.offset})"
            renumber = f"{status} = {self._status(router, route.target_abi, route.abi, status)};"
            guard = f"status == 0 && {name} && {conversion.count or name}"
            return [], name, [f"for (int i = 0; {guard} && i < {count}; i++) {renumber}"]
        if isinstance(conversion, StructCopy):
            theirs, copier = f"their_{name}", self._copier(conversion)
            before = [f"_Alignas(16) char {theirs}[{conversion.provider_size}] = {{0}};"]
            argument = f"{name} ? {theirs} : NULL"
            if conversion.is_input:
                return [*before, f"if ({name}) {copier}({theirs}, {name});"], argument, []
            after = [f"if (status == 0 && {name}) {copier}({name}, {theirs});"]
            if str(route.target).startswith("cudaGetDeviceProperties"):
                after += self._lost_properties(router, route, conversion, name)
            return before, argument, after
        return [], name, []

    def add(self, router: Router, name: str, caller: str, route: Route) -> int:
        function = router.prototype(name, route.abi)
        parts = [
            self._convert(router, route, p.name, c) for p, c in zip(function.parameters, route.conversions)
        ]
        arguments = [argument for _, argument, _ in parts]
        statements = [statement for before, _, _ in parts for statement in before]
        if isinstance(route.target, Adapter):
            callee = self._adapter(router, route.target, name)
            arguments[:0] = [str(generation_number(caller))] * ("caller" in route.target.expression)
        else:
            callee = "provided"
            pointer = self._signature(function, router, route.abi, "(*provided)")
            statements += [f"{pointer} = wrapper_target(NUMBER); /* {route.target} */"]
        call = f"{callee}({', '.join(arguments)})"
        if function.result == f"enum {router.library.status}":
            statements += [
                f"int status = {call};",
                *(statement for _, _, after in parts for statement in after),
            ]
            statements += [f"return {self._status(router, route.target_abi, route.abi, 'status')};"]
        else:
            statements += [f"{call};" if function.result == "void" else f"return {call};"]
        body = "".join(f"    {statement}\n" for statement in statements)
        signature = self._signature(function, router, route.abi, "wrapper_NUMBER")
        text = f"/* {name} */\nstatic {signature} {{\n{body}}}"
        return self._wrappers.setdefault(text, len(self._wrappers) + 1)

    def source(self) -> str:
        lines = ['#include "bind/adapters.h"', "#include <string.h>", *self._types]
        lines += [re.sub(r"\bNAME\b", name, text) for text, name in self._helpers.items()]
        lines += [text.replace("NUMBER", str(number)) for text, number in self._wrappers.items()]
        lines += [
            "void *const abi_wrappers[] = {NULL,",
            *(f"wrapper_{n}," for n in self._wrappers.values()),
            "};",
        ]
        lines += [f"void *_Atomic abi_wrapper_targets[{len(self._wrappers) + 1}];"]
        return "\n".join(lines) + "\n"
