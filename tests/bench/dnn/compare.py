#!/usr/bin/env python3
"""Times cuDNN on the CPU beside PyTorch, interleaved in one process, and checks that they agree."""

import argparse
import ctypes
import importlib.util
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# PyTorch allocates every result; without these it would spend its time in page faults.
SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33), "SHIM_BACKEND": "cpu"}
if any(os.environ.get(name) != value for name, value in SETTINGS.items()):
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | SETTINGS)

if not importlib.util.find_spec("torch"):
    print("skipped\tit needs PyTorch: name a Python that has it with --python")
    sys.exit()
torch: Any = importlib.import_module("torch")
ONE = ctypes.byref(ctypes.c_float(1))
ZERO = ctypes.byref(ctypes.c_float(0))
NO_BYTES = ctypes.c_size_t(0)
ALGORITHM = 1


@dataclass
class Layer:
    name: str
    batch: int
    inputs: int
    side: int
    outputs: int
    window: int
    stride: int = 1
    pad: int = 0
    groups: int = 1


LAYERS = [
    Layer("LeNet 1-20", 64, 1, 28, 20, 5),
    Layer("LeNet 20-50", 64, 20, 12, 50, 5),
    Layer("7x7 stem", 32, 3, 224, 64, 7, stride=2, pad=3),
    Layer("3x3 64 at 56", 32, 64, 56, 64, 3, pad=1),
    Layer("1x1 64-256 at 56", 32, 64, 56, 256, 1),
    Layer("3x3 256 at 14", 32, 256, 14, 256, 3, pad=1),
    Layer("3x3 512 at 7", 32, 512, 7, 512, 3, pad=1),
]
DEPTHWISE = Layer("depthwise 128 at 56", 32, 128, 56, 128, 3, pad=1, groups=128)


@dataclass
class Race:
    """Two ways to do one thing. `theirs` returns what `ours` leaves in `result`."""

    name: str
    ours: Callable[[], object]
    theirs: Callable[[], Any]
    result: Any = None


class Cudnn:
    def __init__(self, build: Path, channels_last: bool) -> None:
        self.library = ctypes.CDLL(str(build / "lib/libcudashim.so"))
        self.channels_last = channels_last
        self.allocations: list[ctypes.c_void_p] = []
        self.handle = self.create("")

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            sys.exit(f"{name} gave {status}")

    def create(self, kind: str, setter: str = "", *arguments: object) -> ctypes.c_void_p:
        result = ctypes.c_void_p()
        self.call(f"cudnnCreate{kind}Descriptor" if kind else "cudnnCreate", ctypes.byref(result))
        if setter:
            self.call(f"cudnnSet{setter}Descriptor", result, *arguments)
        return result

    def tensor(self, *shape: int) -> tuple[Any, tuple[ctypes.c_void_p, ctypes.c_void_p]]:
        """Random values in device memory, as PyTorch sees them and as cuDNN does."""
        data, count = ctypes.c_void_p(), math.prod(shape)
        self.call("cudaMalloc", ctypes.byref(data), ctypes.c_size_t(4 * count))
        self.allocations.append(data)
        values = torch.frombuffer((ctypes.c_float * count).from_address(data.value or 0), dtype=torch.float32)
        values.uniform_(-1, 1)
        n, c, h, w = shape
        values = values.view(n, h, w, c).permute(0, 3, 1, 2) if self.channels_last else values.view(shape)
        return values, (self.create("Tensor", "Tensor4d", int(self.channels_last), 0, *shape), data)

    def bind(self, name: str, *arguments: object) -> Callable[[], None]:
        return lambda: self.call(name, self.handle, *arguments)

    def free(self) -> None:
        while self.allocations:
            self.call("cudaFree", self.allocations.pop())


def convolution(dnn: Cudnn, layer: Layer) -> Iterator[Race]:
    side = (layer.side + 2 * layer.pad - layer.window) // layer.stride + 1
    x_shape = (layer.batch, layer.inputs, layer.side, layer.side)
    w_shape = (layer.outputs, layer.inputs // layer.groups, layer.window, layer.window)
    (x, x_in), (dx, dx_out) = dnn.tensor(*x_shape), dnn.tensor(*x_shape)
    (w, (_, w_data)), (dw, (_, dw_data)) = dnn.tensor(*w_shape), dnn.tensor(*w_shape)
    y, y_out = dnn.tensor(layer.batch, layer.outputs, side, side)
    weights = dnn.create("Filter", "Filter4d", 0, int(dnn.channels_last), *w_shape)
    stride, pad = [layer.stride] * 2, [layer.pad] * 2
    settings = dnn.create("Convolution", "Convolution2d", *pad, *stride, 1, 1, 1, 0)
    dnn.call("cudnnSetConvolutionGroupCount", settings, layer.groups)
    how = (settings, ALGORITHM, None, NO_BYTES, ZERO)

    def gradient(index: int) -> object:
        wanted = [index == 0, index == 1, False]
        return torch.ops.aten.convolution_backward(
            y, x, w, None, stride, pad, [1, 1], False, [0, 0], layer.groups, wanted
        )[index]

    yield Race(
        "forward",
        dnn.bind("cudnnConvolutionForward", ONE, *x_in, weights, w_data, *how, *y_out),
        lambda: torch.conv2d(x, w, None, stride, pad, 1, layer.groups),
        y,
    )
    yield Race(
        "data",
        dnn.bind("cudnnConvolutionBackwardData", ONE, weights, w_data, *y_out, *how, *dx_out),
        lambda: gradient(0),
        dx,
    )
    yield Race(
        "filter",
        dnn.bind("cudnnConvolutionBackwardFilter", ONE, *x_in, *y_out, *how, weights, dw_data),
        lambda: gradient(1),
        dw,
    )


def pooling(dnn: Cudnn) -> Iterator[Race]:
    (x, x_in), (dx, dx_out) = dnn.tensor(32, 64, 112, 112), dnn.tensor(32, 64, 112, 112)
    y, y_out = dnn.tensor(32, 64, 56, 56)
    aten, window = torch.ops.aten, ([3, 3], [2, 2], [1, 1])
    indices = aten.max_pool2d_with_indices(x, *window)[1]
    peers: list[tuple[str, Callable[[], Any], Callable[[], Any]]] = [
        (
            "max",
            lambda: aten.max_pool2d(x, *window),
            lambda: aten.max_pool2d_with_indices_backward(y, x, *window, [1, 1], False, indices),
        ),
        (
            "mean",
            lambda: aten.avg_pool2d(x, *window),
            lambda: aten.avg_pool2d_backward(y, x, *window, False, True, None),
        ),
    ]
    for mode, (name, forward, backward) in enumerate(peers):
        settings = dnn.create("Pooling", "Pooling2d", mode, 0, 3, 3, 1, 1, 2, 2)
        pool = dnn.bind("cudnnPoolingForward", settings, ONE, *x_in, ZERO, *y_out)
        yield Race(name, pool, forward, y)
        yield Race(
            f"{name} backward",
            dnn.bind("cudnnPoolingBackward", settings, ONE, *y_out, *y_out, *x_in, ZERO, *dx_out),
            backward,
            dx,
        )


def batch_norm(dnn: Cudnn) -> Iterator[Race]:
    (x, x_in), (y, y_out), (dy, dy_in) = (dnn.tensor(32, 64, 56, 56) for _ in range(3))
    parameters = [dnn.tensor(1, 64, 1, 1) for _ in range(6)]
    scale, bias, mean, inverse = (values.view(64) for values, _ in parameters[:4])
    shape = parameters[0][1][0]
    scale_at, bias_at, mean_at, inverse_at, dscale_at, dbias_at = (data for _, (_, data) in parameters)
    aten, epsilon, spatial = torch.ops.aten, ctypes.c_double(1e-5), 1
    forward = (spatial, ONE, ZERO, *x_in, *y_out, shape, scale_at, bias_at)
    backward = (spatial, ONE, ZERO, ONE, ZERO, *x_in, *dy_in, *y_out, shape, scale_at, dscale_at, dbias_at)
    yield Race(
        "training",
        dnn.bind(
            "cudnnBatchNormalizationForwardTraining",
            *forward,
            ctypes.c_double(1),
            None,
            None,
            epsilon,
            mean_at,
            inverse_at,
        ),
        lambda: aten.native_batch_norm(x, scale, bias, None, None, True, 1, 1e-5)[0],
        y,
    )
    yield Race(
        "backward",
        dnn.bind("cudnnBatchNormalizationBackward", *backward, epsilon, mean_at, inverse_at),
        lambda: aten.native_batch_norm_backward(
            dy, x, scale, None, None, mean, inverse, True, 1e-5, [True] * 3
        )[0],
        y,
    )
    yield Race(
        "inference",
        dnn.bind("cudnnBatchNormalizationForwardInference", *forward, mean_at, inverse_at, epsilon),
        lambda: aten.native_batch_norm(x, scale, bias, mean, inverse, False, 1, 1e-5)[0],
        y,
    )


def lenet(build: Path) -> Iterator[Race]:
    example, nn = ctypes.CDLL(str(build / "bench/libbench_lenet.so")), torch.nn
    example.lenet_create.restype = ctypes.c_void_p
    net = ctypes.c_void_p(example.lenet_create())
    images, labels, probabilities = torch.randn(64, 1, 28, 28), torch.randint(10, (64,)), torch.empty(64, 10)
    model = nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500),
        nn.ReLU(),
        nn.Linear(500, 10),
    )
    optimizer, label_bytes = (
        torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9),
        bytes(labels.tolist()),
    )

    def ours() -> None:
        example.lenet_predict(
            net, ctypes.c_void_p(images.data_ptr()), ctypes.c_void_p(probabilities.data_ptr())
        )
        example.lenet_learn(net, label_bytes, ctypes.c_float(1e-4))

    def theirs() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    yield Race("a training step", ours, theirs)


def seconds(work: Callable[[], object]) -> float:
    """Waits for the other side's threads to stop spinning, then gives the best of a short burst."""
    time.sleep(0.03)
    times: list[float] = []
    while sum(times) < 0.02:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(first: Callable[[], object], second: Callable[[], object], rounds: int) -> tuple[float, float]:
    """The best, as page faults while a heap grows and other programs only ever add time."""
    pairs = [(seconds(first), seconds(second)) for _ in range(rounds)]
    return min(a for a, _ in pairs), min(b for _, b in pairs)


def print_figure(name: str, ours: float, peer: float, peer_name: str) -> None:
    print("figure", name, "s", ours, peer, peer_name, sep="\t", flush=True)


def report(name: str, races: Iterator[Race], rounds: int) -> None:
    for race in races:
        race.ours()
        expected = race.theirs()
        if race.result is not None and not (race.result - expected).norm() <= 1e-4 * expected.norm():
            sys.exit(f"{name}, {race.name}: the results differ")
        print_figure(f"{name}, {race.name}", *best_times(race.ours, race.theirs, rounds), "PyTorch")


def grow_heap() -> None:
    """Takes the page faults for PyTorch's results now; its heap fragments, and would grow while timed."""
    torch.ones(3 << 28)


def repeated(work: Callable[[], object], count: int) -> Callable[[], object]:
    return lambda: [work() for _ in range(count)]


def scaling(dnn: Cudnn, rounds: int) -> None:
    small, large = (list(convolution(dnn, Layer("", batch, 64, 28, 64, 3, pad=1))) for batch in (32, 320))
    for index, few in enumerate(small):
        short, long = best_times(repeated(few.ours, 10), large[index].ours, rounds)
        print_figure(f"a convolution of batch 320, {few.name}", long, short / 10, "our own of batch 32")


def main() -> None:
    parts = ["convolution", "depthwise", "pooling", "norm", "lenet", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "build", type=Path, help="a build directory, configured with -DCUDASHIM_BENCHMARKS=ON"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--nhwc", action="store_true", help="use channels-last tensors on both sides")
    options = parser.parse_args()
    build, rounds = options.build.resolve(), options.rounds
    dnn = Cudnn(build, options.nhwc)
    grow_heap()
    print(f"note\tPyTorch {torch.__version__}, with {torch.get_num_threads()} threads")
    if "convolution" in options.only:
        for layer in LAYERS:
            report(f"convolution {layer.name}", convolution(dnn, layer), rounds)
            dnn.free()
    for part, name, races in [
        ("depthwise", DEPTHWISE.name, convolution(dnn, DEPTHWISE)),
        ("pooling", "3x3 pooling, 64 at 112", pooling(dnn)),
        ("norm", "batch norm 64 at 56", batch_norm(dnn)),
        ("lenet", "LeNet", lenet(build)),
    ]:
        if part in options.only:
            report(name, races, rounds)
            dnn.free()
    if "scaling" in options.only:
        scaling(dnn, rounds)


if __name__ == "__main__":
    main()
