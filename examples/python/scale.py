"""Scales a vector with cuBLAS through ctypes, on whatever the machine has: scale.py path/to/libcudashim.so"""

import ctypes
import json
import sys

TO_DEVICE, TO_HOST, JSON = 1, 2, 1

cuda = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libcudashim.so.1")


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"a CUDA call gave {status}")


values = (ctypes.c_float * 3)(1, 2, 3)
size = ctypes.c_size_t(ctypes.sizeof(values))
on_device, handle = ctypes.c_void_p(), ctypes.c_void_p()
check(cuda.cudaMalloc(ctypes.byref(on_device), size))
check(cuda.cudaMemcpy(on_device, values, size, TO_DEVICE))
check(cuda.cublasCreate_v2(ctypes.byref(handle)))
check(cuda.cublasSscal_v2(handle, len(values), ctypes.byref(ctypes.c_float(10)), on_device, 1))
check(cuda.cudaMemcpy(values, on_device, size, TO_HOST))
check(cuda.cublasDestroy_v2(handle))
check(cuda.cudaFree(on_device))

cuda.cudashim_report.restype = ctypes.c_void_p
report = ctypes.c_void_p(cuda.cudashim_report(JSON))
print(list(values), "on the", json.loads(ctypes.string_at(report))["libraries"]["cublas"]["backend"])
cuda.cudashim_free(report)
