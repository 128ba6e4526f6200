"""Reads cuBLAS's computing functions from NVIDIA's headers and says what each parameter means."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

# Each BLAS routine is a family, which C implements once, and the flags that pick a variant of it.
ROUTINES = {
    **{name: name for name in ["scal", "axpy", "copy", "swap", "dot", "nrm2", "asum", "amax"]},
    **{name: name for name in ["rot", "rotg", "rotm", "rotmg", "gemv", "symv", "trmv", "ger", "syr"]},
    **{name: name for name in ["gemm", "symm", "syrk", "trmm", "geam", "dgmm", "trttp"]},
    **{name: name for name in ["getrf", "getrs", "getri", "matinv", "geqrf", "gels"]},
    "dotu": "dot",
    "dotc": "dot CONJUGATE",
    "amin": "amax INVERSE",
    "gbmv": "gemv BAND",
    "sbmv": "symv BAND",
    "spmv": "symv PACKED",
    "hemv": "symv CONJUGATE",
    "hbmv": "symv CONJUGATE BAND",
    "hpmv": "symv CONJUGATE PACKED",
    "tbmv": "trmv BAND",
    "tpmv": "trmv PACKED",
    "trsv": "trmv INVERSE",
    "tbsv": "trmv INVERSE BAND",
    "tpsv": "trmv INVERSE PACKED",
    "geru": "ger",
    "gerc": "ger CONJUGATE",
    "spr": "syr PACKED",
    "her": "syr CONJUGATE",
    "hpr": "syr CONJUGATE PACKED",
    "syr2": "syr SECOND_OPERAND",
    "spr2": "syr SECOND_OPERAND PACKED",
    "her2": "syr SECOND_OPERAND CONJUGATE",
    "hpr2": "syr SECOND_OPERAND CONJUGATE PACKED",
    "hemm": "symm CONJUGATE",
    "spmm": "symm PACKED",
    "herk": "syrk CONJUGATE",
    "syrkx": "syrk SECOND_OPERAND",
    "herkx": "syrk SECOND_OPERAND CONJUGATE",
    "syr2k": "syrk SECOND_OPERAND BOTH_WAYS",
    "her2k": "syrk SECOND_OPERAND BOTH_WAYS CONJUGATE",
    "trsm": "trmm INVERSE",
    "tpttr": "trttp INVERSE",
}

# The field of `struct call` for each of NVIDIA's parameter names.
FIELD_NAMES = {
    "a": "A Aarray AP",
    "b": "B Barray",
    "c": "C Carray Ainv",
    "x": "x xarray TauArray",
    "y": "y yarray",
    "a.ld": "lda",
    "b.ld": "ldb",
    "c.ld": "ldc lda_inv",
    "x.ld": "incx",
    "y.ld": "incy",
    "a.stride": "strideA",
    "b.stride": "strideB",
    "c.stride": "strideC",
    "x.stride": "stridex",
    "y.stride": "stridey",
    "transa": "trans transa",
    "side": "side mode",
    "k": "k nrhs",
    "batch": "batchCount batchSize group_size",
    "pivots": "P devIpiv",
    "item_info": "devInfoArray",
    "execution": "executionType executiontype",
    "compute": "computeType",
    **{name: name for name in ["handle", "transb", "uplo", "diag", "m", "n", "kl", "ku", "algo"]},
    **{name: name for name in ["alpha", "beta", "result", "info", "group_count"]},
}
FIELDS = {name: field for field, names in FIELD_NAMES.items() for name in names.split()}

# Where names are no guide, the fields of the parameters in order, without the handle and the types.
FIELDS_IN_ORDER = {
    "rot": "n x x.ld y y.ld alpha beta",
    "rotg": "a b x y",
    "rotm": "n x x.ld y y.ld c",
    "rotmg": "a b x y c",
    "tpttr": "uplo n b a a.ld",
    "trttp": "uplo n a a.ld b",
}

ELEMENT_TYPES = {
    "float": "CUDA_R_32F",
    "double": "CUDA_R_64F",
    "cuComplex": "CUDA_C_32F",
    "cuDoubleComplex": "CUDA_C_64F",
    "__half": "CUDA_R_16F",
    "__nv_bfloat16": "CUDA_R_16BF",
    "int": "CUDA_R_32I",
    "int64_t": "CUDA_R_64I",
}
TYPED_FIELDS = {"a", "b", "c", "x", "y", "alpha", "beta", "result"}

HEADERS = {"HANDLE": "cublas_api.h", "LEGACY": "cublas.h", "XT": "cublasXt.h"}

PROTOTYPE = re.compile(r"\b(?!return)(\w+)\s+(?:CUBLASWINAPI\s+)?(cublas\w+)\s*\(([^()]*)\)\s*;")
NAME = re.compile(
    rf"cublas(?:Xt)?(?:[SDCZH]|I[sdcz]?|Sc|Dz|Cs|Zd|HS[HS]|TS[TS])?(?i:({'|'.join(ROUTINES)}))"
    r"(?:3m)?(Strided|Grouped|)(Batched|)(Ex|)(?:_v2)?(?:_64)?"
)


@dataclass
class Parameter:
    declaration: str
    name: str
    base: str  # the C type without const, stars and brackets
    indirect: bool
    fields: list[str]  # a data type can describe several operands


@dataclass
class Function:
    name: str
    result: str
    api: str
    routine: str
    batching: str  # NONE, POINTERS, STRIDED or GROUPED
    extended: bool
    parameters: list[Parameter]

    @property
    def family(self) -> str:
        return ROUTINES[self.routine].split()[0]

    @property
    def flags(self) -> str:
        return " | ".join(f"VARIANT_{flag}" for flag in ROUTINES[self.routine].split()[1:]) or "0"

    @property
    def prototype(self) -> str:
        return f"{self.result} {self.name}({', '.join(p.declaration for p in self.parameters)})"


def parse_parameters(routine: str, text: str) -> list[Parameter] | None:
    """None if a parameter is unknown, as one of a later release may be."""
    in_order = FIELDS_IN_ORDER.get(routine, "").split()
    untyped: list[str] = []
    parameters = []
    for declaration in (" ".join(part.split()) for part in text.split(",")):
        *type_words, name = (word for word in re.findall(r"[A-Za-z_]\w*", declaration) if word != "const")
        base = type_words[-1]
        field = FIELDS.get(name.removesuffix("_array"))
        if base.startswith("cudaDataType") and field is None:
            fields, untyped = [f"{operand}.type" for operand in untyped], []
        elif in_order and field not in ("handle", "execution"):
            fields = [in_order.pop(0)]
        elif field:
            fields = [field]
        else:
            return None
        # The type of GEMM's factors follows from its compute type.
        if base == "void" and not (routine == "gemm" and field in ("alpha", "beta")):
            untyped += fields
        parameters.append(
            Parameter(declaration, name, base, "*" in declaration or "[" in declaration, fields)
        )
    return parameters


def read_functions(include_dir: Path, api: str) -> list[Function]:
    """Reads the text itself, because the preprocessor hides the half-precision functions from C."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", (include_dir / HEADERS[api]).read_text(), flags=re.S)
    functions = []
    for result, name, parameter_text in PROTOTYPE.findall(text):
        match = NAME.fullmatch(name)
        if match and (parameters := parse_parameters(match[1].lower(), parameter_text)):
            batching = match[2].upper() or ("POINTERS" if match[3] else "NONE")
            functions.append(
                Function(name, result, api, match[1].lower(), batching, bool(match[4]), parameters)
            )
    return functions


def preamble(api: str) -> str:
    """What a C file needs before it can name the API's functions."""
    header = "cublas_v2.h" if api == "HANDLE" else HEADERS[api]
    return f"/* Generated; do not edit. */\n#include <{header}>\ntypedef uint16_t __half, __nv_bfloat16;\n"
