"""Libraries, generations and releases, and the files under stubs/ that describe them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STUBS = ROOT / "stubs"
TWIN_SUFFIXES = ("_ptsz", "_ptds")

CUDA_GENERATIONS = ("10.0", "10.1", "10.2", "11", "12", "13")


@dataclass(frozen=True)
class Library:
    name: str
    family: str  # whose releases and generations it follows
    sonames: dict[str, str]  # by generation, oldest first
    status: str  # the enum that its functions return
    title: str
    package: str  # on PyPI, after "nvidia-"
    refusals: tuple[int, int]  # in the newest generation: "not supported", and "cannot start"
    # Few programs need it, its version numbers are not CUDA's, and a trial only asks <name>GetProperty.
    is_extra: bool = False

    @property
    def generations(self) -> tuple[str, ...]:
        return tuple(self.sonames)

    @property
    def newest(self) -> str:
        return self.generations[-1]


def _cuda(name: str, *suffixes: str) -> tuple[str, str, dict[str, str]]:
    return name, "cuda", {g: f"lib{name}.so.{s}" for g, s in zip(CUDA_GENERATIONS, suffixes) if s}


# In the order of enum library in stubs/abi.h. The driver keeps every name that it ever had,
# so it has one generation.
# fmt: off
LIBRARIES = (
    Library("driver", "cuda", {"13": "libcuda.so.1"}, "cudaError_enum", "driver", "", (801, 100)),
    Library(*_cuda("cudart", "10.0", "10.1", "10.2", "11.0", "12", "13"),
            "cudaError", "CUDA", "cuda-runtime", (801, 100)),
    Library(*_cuda("cublas", "10.0", "10", "10", "11", "12", "13"),
            "cublasStatus_t", "cuBLAS", "cublas", (15, 1)),
    Library(*_cuda("cublasLt", "", "10", "10", "11", "12", "13"),
            "cublasStatus_t", "cuBLASLt", "cublas", (15, 1)),
    Library("cudnn", "cudnn", {g: f"libcudnn.so.{g}" for g in ("7", "8", "9")},
            "cudnnStatus_t", "cuDNN", "cudnn", (3000, 1001)),
    Library(*_cuda("curand", "10.0", "10", "10", "10", "10", "10"),
            "curandStatus", "cuRAND", "curand", (204, 203), is_extra=True),
)
# fmt: on
LIBRARY = {library.name: library for library in LIBRARIES}


def rows(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            yield line.split("\t")


@dataclass(frozen=True)
class Release:
    name: str
    registry: str
    read_for: tuple[str, ...]
    packages: tuple[str, ...]

    @property
    def family(self) -> str:
        return self.name.split("-")[0]

    @property
    def version(self) -> str:
        return self.name.split("-")[1]

    def generation_in(self, library: Library) -> str | None:
        if self.family != library.family:
            return None
        if library.name == "driver":
            return library.newest
        generation = self.version if self.name.startswith("cuda-10.") else self.version.split(".")[0]
        return generation if generation in library.sonames else None


def releases() -> list[Release]:
    return [
        Release(name, registry, tuple(read_for.split()), tuple(packages.split()))
        for name, registry, read_for, packages in rows(STUBS / "releases.tsv")
    ]


def split_twin(name: str) -> tuple[str, str]:
    """cudaMemcpy_ptds -> (cudaMemcpy, _ptds)."""
    return (name[:-5], name[-5:]) if name.endswith(TWIN_SUFFIXES) else (name, "")


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str


@dataclass(frozen=True)
class Function:
    since: str
    result: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Field:
    name: str  # nested members are flattened: "res.linear.devPtr"
    offset: int
    size: int
    type: str


@dataclass(frozen=True)
class Record:
    size: int
    alignment: int
    fields: tuple[Field, ...]


@dataclass
class Table:
    """One generation of one library.

    A type is a base (i32, u64, f32, char, void, "enum E", "struct S" or "fn(...)"),
    then stars or one [count].
    """

    functions: dict[str, Function] = field(default_factory=dict)
    undeclared: dict[str, str] = field(default_factory=dict)  # exported with no known prototype -> since
    records: dict[str, Record] = field(default_factory=dict)
    enums: dict[str, dict[str, int]] = field(default_factory=dict)

    def exports(self, name: str) -> bool:
        return name in self.functions or name in self.undeclared

    def apply(self, path: Path) -> None:
        """Adds the rows of a table file; a row replaces what the table had under its name."""
        for kind, name, *rest in rows(path):
            if kind == "function":
                parameters = tuple(Parameter(*text.rsplit(" ", 1)) for text in rest[2:])
                self.functions[name] = Function(rest[0], rest[1], parameters)
            elif kind == "undeclared":
                self.undeclared[name] = rest[0]
            elif kind == "only":
                self.functions = {key: self.functions[key] for key in (name, *rest)}
            elif kind == "struct":
                fields = (text.split(" ", 3) for text in rest[2:])
                self.records[name] = Record(
                    int(rest[0]), int(rest[1]), tuple(Field(n, int(o), int(s), t) for n, o, s, t in fields)
                )
            elif kind == "enum":
                self.enums[name] = {key: int(value) for key, value in (text.split("=") for text in rest)}
            else:
                raise ValueError(f"{path}: unknown kind of row: {kind}")

    def text(self) -> str:
        lines = ["# Generated by tools/abi/make_tables.py. Do not edit; docs/architecture.md has the format."]
        for name, function in sorted(self.functions.items()):
            parameters = [f"{p.type} {p.name}" for p in function.parameters]
            lines.append("\t".join(["function", name, function.since, function.result, *parameters]))
        lines += [f"undeclared\t{name}\t{since}" for name, since in sorted(self.undeclared.items())]
        for name, record in sorted(self.records.items()):
            fields = [f"{f.name} {f.offset} {f.size} {f.type}" for f in record.fields]
            lines.append("\t".join(["struct", name, str(record.size), str(record.alignment), *fields]))
        for name, constants in sorted(self.enums.items()):
            lines.append("\t".join(["enum", name, *(f"{key}={value}" for key, value in constants.items())]))
        return "\n".join(lines) + "\n"


def exports_path(library: Library, generation: str, windows: bool = False) -> Path:
    """Windows' list has only the names that Linux's lacks."""
    name = library.name if library.name == "driver" else f"{library.name}-{generation}"
    return STUBS / "exports" / ("windows" if windows else "") / f"{name}.tsv"


def load_exports(path: Path) -> dict[str, str]:
    """Each name, with the first release known to have it."""
    return {name: since for name, since in rows(path)} if path.exists() else {}


def earlier(first: str, second: str) -> str:
    return min(first, second, key=lambda version: [int(part) for part in version.split(".")])


def table_path(library: Library, generation: str, windows: bool = False) -> Path:
    """Windows' table has only what differs: further exports, and structs with a `long`."""
    return STUBS / "abi" / f"{library.name}-{generation}{'-windows' * windows}.tsv"


def load_tables(library: Library, windows: bool = False) -> dict[str, Table]:
    tables = {generation: Table() for generation in library.generations}
    for generation, table in tables.items():
        table.apply(table_path(library, generation))
        if windows and table_path(library, generation, windows).exists():
            table.apply(table_path(library, generation, windows))
    return tables


def split_type(spelling: str) -> tuple[str, int]:
    """'const struct S**' -> ('struct S', 2); an array counts as its element."""
    base = spelling.removeprefix("const ")
    if base.endswith("]"):
        base = base[: base.rindex("[")]
    bare = base.rstrip("*")
    return bare, len(base) - len(bare)
