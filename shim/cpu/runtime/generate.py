"""Writes the runtime's repetitive C from NVIDIA's headers, two tables and the module's own sources.

It holds the driver's forwarding functions, a per-thread-stream twin of every function that CUDA gives
one, the table behind cuGetProcAddress, and the names and descriptions of errors.
"""

import argparse
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
TWIN_SUFFIXES = ("_ptsz", "_ptds")

# nvcc's own entry point is declared only in a C++ header.
LAUNCH_PARAMETERS = (
    "cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t shared, cudaStream_t stream"
)
NVCC_DECLARATIONS = "".join(
    f"cudaError_t __cudaLaunchKernel{s}({LAUNCH_PARAMETERS});\n" for s in ("", "_ptsz")
)


class Prototype(NamedTuple):
    result: str
    parameters: list[tuple[str, str]]  # type and name

    def head(self, name: str) -> str:
        parameters = ", ".join(f"{kind} {parameter}" for kind, parameter in self.parameters)
        return f"{self.result} {name}({parameters or 'void'})"


def preprocess(compiler: list[str], source: str) -> str:
    command = [*compiler, "-E", "-P", "-x", "c", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def read_prototypes(headers: str) -> dict[str, Prototype]:
    pattern = r"\b(CUresult|cudaError_t)\s+((?:__)?cu\w+)\s*\(([^()]*)\)\s*;"
    return {
        name: Prototype(result, re.findall(r"\s*([^,]*[\s*])(\w+)\s*(?:,|$)", parameters.strip()))
        for result, name, parameters in re.findall(pattern, headers)
    }


def read_table(name: str, columns: int) -> list[list[str]]:
    lines = (HERE / name).read_text().splitlines()
    return [line.split(None, columns - 1) for line in lines if line and not line.startswith("#")]


def defined_functions(compiler: list[str], sources: list[Path]) -> set[str]:
    """Unless a source asks for every version of the driver API, cuda.h renames what it defines."""
    pattern = re.compile(r"^(?:CUresult|cudaError_t)\s+(?:CUDA\w*API\s+)?((?:__)?cu\w+)\([^;{]*\{", re.M)
    spelled: set[str] = set()
    renamed: set[str] = set()
    for text in map(Path.read_text, sources):
        names_versions = "runtime/driver.h" in text or "__CUDA_API_VERSION_INTERNAL" in text
        (spelled if names_versions else renamed).update(pattern.findall(text))
    expanded = preprocess(compiler, f"#include <cuda.h>\nNAMES_FOLLOW {' '.join(renamed)}\n")
    return spelled | set(expanded.split("NAMES_FOLLOW")[1].split())


def as_cudart_argument(kind: str, name: str, enums: set[str]) -> str:
    """The two APIs' types differ in name only."""
    if "*" in kind or kind.strip() in ("CUdeviceptr", "CUarray", "CUstreamCallback"):
        return f"(void *){name}"
    return f"(int){name}" if kind.strip() in enums else name


def forward(name: str, need: str, work: str, prototype: Prototype, enums: set[str]) -> str:
    arguments = [as_cudart_argument(kind, parameter, enums) for kind, parameter in prototype.parameters]
    if work == "=":
        work = "cuda" + re.sub(r"^cu|_v\d$", "", name)
    if "(" not in work:
        work += f"({', '.join(arguments)})"
    work = re.sub(r"\$(\d)", lambda match: arguments[int(match[1]) - 1], work)
    return f"{prototype.head(name)} {{\n    RETURN_FORWARDED(NEEDS_{need.upper()}, {work});\n}}\n"


def twin(name: str, twin_name: str, prototype: Prototype) -> str:
    arguments = ", ".join(parameter for _, parameter in prototype.parameters)
    return f"""{prototype.head(twin_name)} {{
    this_thread()->default_is_per_thread = true;
    {prototype.result} status = {name}({arguments});
    this_thread()->default_is_per_thread = false;
    return status;
}}
"""


def entry_points(typedefs: str, served: set[str], twins: dict[str, str]) -> Iterator[str]:
    """The nth version of a function that has a pointer type is exported with the suffix _vn."""
    versions = defaultdict(set)
    for name, since in re.findall(r"\bPFN_(cu\w+?)_v(\d+)\)", typedefs):
        versions[name].add(int(since))
    for name, all_since in sorted(versions.items()):
        symbols = [name + (f"_v{index + 1}" if index else "") for index in range(len(all_since))]
        if served.isdisjoint(symbols):
            continue
        for since, symbol in zip(sorted(all_since), symbols):
            functions = [
                f"(void (*)(void)){f}" if symbol in served else "NULL"
                for f in (symbol, twins.get(symbol, symbol))
            ]
            yield f'    {{"{name}", {since}, {", ".join(functions)}}},'


def error_texts(headers: str) -> Iterator[str]:
    def names(pattern: str) -> dict[int, str]:
        return {int(code): name for name, code in re.findall(rf"\b({pattern})\s*=\s*(\d+)", headers)}

    runtime, driver = names(r"cudaSuccess|cudaError\w+"), names(r"CUDA_SUCCESS|CUDA_ERROR_\w+")
    descriptions = {name: text for name, text in read_table("error_descriptions.txt", 2)}
    for code in sorted({*runtime, *driver}):
        stem = re.sub(r"^(cudaError|cuda|CUDA_ERROR_)", "", runtime.get(code) or driver[code])
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", stem).lower()
        quoted = [f'"{table[code]}"' if code in table else "NULL" for table in (runtime, driver)]
        yield f'    {{{code}, {", ".join(quoted)}, "{descriptions.get(stem, words)}"}},'


def generate(compiler: list[str], sources: list[Path]) -> Iterator[str]:
    includes = "#include <cudaTypedefs.h>\n#include <cuda_runtime_api.h>\n"
    headers = preprocess(compiler, f"#define __CUDA_API_VERSION_INTERNAL\n{includes}")
    per_thread_headers = preprocess(compiler, f"#define CUDA_API_PER_THREAD_DEFAULT_STREAM\n{includes}")
    prototypes = read_prototypes(per_thread_headers + headers + NVCC_DECLARATIONS)
    enums = set(re.findall(r"typedef enum[^{;]*\{[^}]*\}\s*(\w+)", headers)) | {"CUstreamAttrID"}
    forwards = read_table("driver_forwards.txt", 3)
    served = defined_functions(compiler, sources) | {name for name, _, _ in forwards}
    twins = {name: name + s for name in sorted(served) for s in TWIN_SUFFIXES if name + s in prototypes}

    yield '/* Generated by generate.py. */\n#include "cpu/runtime/driver.h"\n'
    yield NVCC_DECLARATIONS
    for name, need, work in forwards:
        yield forward(name, need, work, prototypes[name], enums)
    for name, twin_name in twins.items():
        yield twin(name, twin_name, prototypes[name])
    yield "const struct entry_point entry_points[] = {"
    yield from entry_points(headers, served, twins)
    yield "    {0},\n};\n\nconst struct error_text error_texts[] = {"
    yield from error_texts(headers)
    yield "    {0},\n};"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--include", nargs="+", required=True)
    parser.add_argument("--sources", nargs="+", type=Path, required=True)
    options = parser.parse_args()
    compiler = [options.compiler, *(f"-isystem{directory}" for directory in options.include)]
    options.output.write_text("\n".join(generate(compiler, options.sources)) + "\n")


if __name__ == "__main__":
    main()
