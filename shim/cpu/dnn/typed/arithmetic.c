/* Compiled once for each table, with REAL_BITS, TABLE_NAME and the flags of an instruction set. */
#include "cpu/dnn/typed/cell.h"
#include "cpu/dnn/typed/multiply.h"
#include "cpu/dnn/typed/normalize_pixels.h"
#include "cpu/dnn/typed/windows.h"
#include "cpu/dnn/typed/winograd.h"

const struct arithmetic TABLE_NAME = {
    .type = REAL_TYPE,
    .size = sizeof(real),
    .lanes = LANES,
    .fill = fill,
    .blend = blend,
    .apply = apply,
    .multiply = multiply,
    .change_basis = change_basis,
    .sum_windows = sum_windows,
    .max_windows = max_windows,
    .route = route,
    .divide_pixels = divide_pixels,
    .scatter = scatter,
    .cell_forward = cell_forward,
    .cell_backward = cell_backward,
    .transform = transform,
    .pointwise = pointwise,
    .mask = mask,
    .reduce = reduce,
    .softmax = softmax,
    .normalize = normalize,
};
