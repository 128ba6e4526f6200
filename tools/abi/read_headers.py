"""Reads prototypes, struct layouts and enum values from NVIDIA's headers with libclang."""

from __future__ import annotations

import functools
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit, Type, TypeKind

from .model import Field, Function, Library, Parameter, Record, Table

# Stand-ins for headers that the API only mentions, so that no GL or C++ library is needed.
PRELUDE = """
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
#define CUBLASWINAPI
#include <stddef.h>
#include <stdint.h>
struct __half { unsigned short x; };
struct __nv_bfloat16 { unsigned short x; };
"""
GL_STAND_IN = "typedef unsigned GLuint; typedef unsigned GLenum;"
WINDOWS_HEADERS = ("limits", "math", "stdio", "stdlib", "string", "windows")
LIBC_STAND_IN = "#include <stddef.h>\n#define UINT_MAX 0xffffffffU\ntypedef struct _IO_FILE FILE;"

# What nvcc's generated code calls. Its own declarations compile only inside that code.
NVCC_ENTRY_POINTS = """
extern "C" {
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaUnregisterFatBinary(void **module);
char __cudaInitModule(void **module);
void __cudaRegisterFunction(void **module, void *host, void *device, void *name, int limit, void *tid,
                            void *bid, void *block, void *grid, void *warp);
void __cudaRegisterVar(void **module, void *host, void *device, void *name, int ext, size_t size,
                       int constant, int global);
void __cudaRegisterManagedVar(void **module, void *host, void *device, void *name, int ext, size_t size,
                              int constant, int global);
void __cudaRegisterHostVar(void **module, void *name, void *host, size_t size);
void __cudaRegisterTexture(void **module, void *host, void *device, void *name, int dim, int norm, int ext);
void __cudaRegisterSurface(void **module, void *host, void *device, void *name, int dim, int ext);
void __cudaRegisterUnifiedTable(void **module, void *code, size_t codeSize, void *data, size_t dataSize);
cudaError_t __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedMem, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *sharedMem, void *stream);
cudaError_t __cudaGetKernel(struct CUkern_st **kernel, const void *function);
cudaError_t __cudaLaunchKernel(struct CUkern_st *kernel, dim3 grid, dim3 block, void **args, size_t sharedMem,
                               cudaStream_t stream);
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);
}
"""

# Each entry is one translation unit, with the header whose presence shows that a release has the library.
UNITS = {
    "driver": [
        ("cuda.h", "#include <cuda.h>\n#include <cudaGL.h>"),
        ("cudaProfiler.h", "#include <cudaProfiler.h>"),
        ("cuda.h", "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <cudaGL.h>"),
    ],
    "cudart": [("cuda_runtime_api.h", "#include <cuda_gl_interop.h>" + NVCC_ENTRY_POINTS)],
    "cublas": [("cublas_v2.h", "#include <cublasXt.h>"), ("cublas.h", "#include <cublas.h>")],
    "curand": [("curand.h", "#include <library_types.h>\n#include <curand.h>")],
}
# A library that these two leave out has one header, named after it, and its functions begin with its name.
NAME_PATTERNS = {"driver": r"cu[A-Z]", "cudart": r"(__)?cuda", "cublas": r"cublas(?!Lt)"}
UNSIGNED = (TypeKind.BOOL, TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG)


@functools.cache
def _compiler_headers() -> str:
    return subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()


def _parse(source: str, directories: list[Path], windows: bool) -> TranslationUnit:
    arguments = ["-xc++", "-std=c++17", "-nostdinc++", "-w", "-isystem", _compiler_headers(), "-I/stand-in"]
    # The C++ half of the runtime declares no export.
    arguments += ["-D__CUDA_RUNTIME_H__", "-include", "stdlib.h", *(f"-I{path}" for path in directories)]
    runtime = (
        "" if "<cuda.h>" in source or "<cudaProfiler.h>" in source else "#include <cuda_runtime_api.h>\n"
    )
    files = [("unit.cpp", PRELUDE + runtime + source), ("/stand-in/GL/gl.h", GL_STAND_IN)]
    files += [(f"/stand-in/{name}", "") for name in ("cstdint", "cstddef")]
    if windows:
        arguments += [
            "--target=x86_64-w64-mingw32",
            "-ffreestanding",
            "-DWGL_NV_gpu_affinity",
            "-DHGPUNV=void*",
        ]
        files += [(f"/stand-in/{name}.h", LIBC_STAND_IN) for name in WINDOWS_HEADERS]
    unit = Index.create().parse("unit.cpp", arguments, files, TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    errors = [str(d) for d in unit.diagnostics if d.severity >= Diagnostic.Error]
    if errors:
        raise RuntimeError(f"cannot parse the headers in {directories[0]}: " + "; ".join(errors[:3]))
    return unit


def _c_functions(cursor: Cursor) -> Iterator[Cursor]:
    for child in cursor.get_children():
        if child.kind == CursorKind.LINKAGE_SPEC:
            yield from _c_functions(child)
        elif child.kind == CursorKind.FUNCTION_DECL and child.mangled_name == child.spelling:
            yield child


def _name(kind: Type) -> str:
    return re.sub(r"^(const |volatile |struct |union |enum )+", "", kind.spelling)


def _fields(record: Type, prefix: str, base: int, table: Table) -> Iterator[Field]:
    for member in record.get_fields():
        kind = member.type.get_canonical()
        offset = base + member.get_field_offsetof() // 8
        if kind.kind == TypeKind.RECORD:
            named = member.spelling.isidentifier()
            yield from _fields(kind, f"{prefix}{member.spelling}." if named else prefix, offset, table)
        else:
            yield Field(prefix + member.spelling, offset, kind.get_size(), _spell(kind, table))


def _spell(original: Type, table: Table) -> str:
    """Gives the table's spelling of a type, and enters the structs and enums that it reaches."""
    kind = original.get_canonical()
    if kind.kind == TypeKind.POINTER:
        target = kind.get_pointee()
        inner = _spell(target, table).removeprefix("const ")
        inner = inner[: inner.rindex("[")] if inner.endswith("]") else inner
        return ("const " if target.is_const_qualified() else "") + inner + "*"
    if kind.kind == TypeKind.CONSTANTARRAY:
        count = 1
        while kind.kind == TypeKind.CONSTANTARRAY:
            count, kind = count * kind.element_count, kind.element_type
        return f"{_spell(kind, table)}[{count}]"
    if kind.kind == TypeKind.FUNCTIONPROTO:
        return f"fn({','.join(_spell(argument, table) for argument in kind.argument_types())})"
    if kind.kind == TypeKind.ENUM:
        if _name(kind) not in table.enums:
            constants = kind.get_declaration().get_children()
            table.enums[_name(kind)] = {
                c.spelling: c.enum_value for c in constants if c.kind == CursorKind.ENUM_CONSTANT_DECL
            }
        return f"enum {_name(kind)}"
    if kind.kind == TypeKind.RECORD:
        name = _name(kind)
        if kind.get_size() > 0 and name not in table.records:
            table.records[name] = Record(0, 0, ())  # A struct may point to its own kind.
            table.records[name] = Record(
                kind.get_size(), kind.get_align(), tuple(_fields(kind, "", 0, table))
            )
        return f"struct {name}"
    if kind.kind in (TypeKind.VOID, TypeKind.CHAR_S, TypeKind.CHAR_U):
        return "void" if kind.kind == TypeKind.VOID else "char"
    letter = "f" if kind.kind in (TypeKind.FLOAT, TypeKind.DOUBLE) else "u" if kind.kind in UNSIGNED else "i"
    return f"{letter}{kind.get_size() * 8}"


def read_headers(library: Library, version: str, directories: list[Path], windows: bool = False) -> Table:
    """What one release declares for one library. The release's own directory comes first."""
    table = Table()
    for header, source in UNITS.get(library.name, [(f"{library.name}.h", f"#include <{library.name}.h>")]):
        if not (directories[0] / header).exists():
            continue
        for cursor in _c_functions(_parse(source, directories, windows).cursor):
            if (
                re.match(NAME_PATTERNS.get(library.name, library.name), cursor.spelling)
                and cursor.spelling not in table.functions
            ):
                kinds = cursor.type.get_canonical().argument_types()
                parameters = tuple(
                    Parameter(_spell(kind, table), argument.spelling or "_")
                    for kind, argument in zip(kinds, cursor.get_arguments())
                )
                table.functions[cursor.spelling] = Function(
                    version, _spell(cursor.result_type, table), parameters
                )
    return table
