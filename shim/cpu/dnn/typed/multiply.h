/* The matrix product behind every convolution. */
#ifndef CUDASHIM_CPU_DNN_TYPED_MULTIPLY_H
#define CUDASHIM_CPU_DNN_TYPED_MULTIPLY_H

#include "cpu/dnn/typed/real.h"

/* As much of a panel as stays in the first-level cache while all the rows pass it. */
#define PANEL_BYTES 18432
#define MOST_ROWS 8
#define MOST_VECTORS 3

struct strip {
    const real *a, *b;
    real *c;
    const int32_t *a_rows, *a_depth, *c_rows;
    int64_t rows, depth;
    bool add;
    vector_bits last_lanes; /* those that are real columns; the others could hold 0 times infinity */
};

/* All rows by one panel. The sums of `height` rows by `vectors` fill the registers. */
SPECIALIZED void multiply_strip(const struct strip *strip, const int height, const int vectors) {
    for (int64_t first = 0; first < strip->rows; first += height) {
        int64_t rows = smaller(height, strip->rows - first);
        const real *a[MOST_ROWS];
        vector sum[MOST_ROWS][MOST_VECTORS];
        UNROLLED for (int i = 0; i < height; i++) {
            int64_t row = first + smaller(i, rows - 1);
            a[i] = strip->a + strip->a_rows[row];
            __builtin_prefetch(strip->c + strip->c_rows[row], 1);
            UNROLLED for (int j = 0; j < vectors; j++) {
                sum[i][j] = (vector){0};
            }
        }
        const vector *b = (const vector *)strip->b;
        const int32_t *end = strip->a_depth + strip->depth;
        for (const int32_t *offset = strip->a_depth; offset < end; offset++, b += vectors) {
            UNROLLED for (int i = 0; i < height; i++) {
                UNROLLED for (int j = 0; j < vectors; j++) {
                    sum[i][j] += a[i][*offset] * b[j];
                }
            }
        }
        UNROLLED for (int i = 0; i < height; i++) {
            if (i >= rows)
                break;
            vector *c = (vector *)(strip->c + strip->c_rows[first + i]);
            sum[i][vectors - 1] = (vector)((vector_bits)sum[i][vectors - 1] & strip->last_lanes);
            UNROLLED for (int j = 0; j < vectors; j++) {
                c[j] = strip->add ? c[j] + sum[i][j] : sum[i][j];
            }
        }
    }
}

__attribute__((noinline)) static void multiply_panel(const struct strip *strip, int64_t vectors) {
    if (vectors == 2)
        multiply_strip(strip, 6, 2);
    else if (vectors == 3)
        multiply_strip(strip, 4, 3);
    else
        multiply_strip(strip, 8, 1);
}

static void multiply(const struct product *product) {
    int64_t step = divide_up(product->depth, divide_up(product->depth * 2 * VECTOR_BYTES, PANEL_BYTES));
    struct strip strip = {
        .a = product->a, .a_rows = product->a_rows, .c_rows = product->c_rows, .rows = product->rows};
    for (int64_t done = 0; done < product->depth; done += step) {
        strip.a_depth = product->a_depth + done;
        strip.depth = smaller(step, product->depth - done);
        strip.add = product->add || done > 0;
        for (int64_t index = 0; index < panel_count(LANES, product->columns); index++) {
            struct panel panel = panel_at(LANES, product->columns, index);
            strip.b = (const real *)product->b + panel.first * product->b_depth +
                      (product->first_depth + done) * panel.width;
            strip.c = (real *)product->c + panel.first;
            for (int lane = 0; lane < LANES; lane++)
                strip.last_lanes[lane] = -(panel.first + panel.width - LANES + lane < product->columns);
            multiply_panel(&strip, panel.width / LANES);
        }
    }
}

#endif
