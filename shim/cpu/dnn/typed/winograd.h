/* The changes of basis of Winograd's F(2x2, 3x3), each of the form M X M^T, with a channel in each lane. */
#ifndef CUDASHIM_CPU_DNN_TYPED_WINOGRAD_H
#define CUDASHIM_CPU_DNN_TYPED_WINOGRAD_H

#include "cpu/dnn/typed/real.h"

static const real bases[3][4][4] = {
    [BASIS_INPUT] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
    [BASIS_FILTER] = {{1, 0, 0}, {0.5f, 0.5f, 0.5f}, {0.5f, -0.5f, 0.5f}, {0, 0, 1}},
    [BASIS_OUTPUT] = {{1, 0}, {1, 1}, {1, -1}, {0, -1}},
};

/* Once inlined, the weights are constants and only the additions remain. */
SPECIALIZED vector combine(const int basis, const bool back, int row, const vector *terms, int step,
                           int count) {
    vector sum = -(vector){0};
    UNROLLED for (int i = 0; i < count; i++) {
        real weight = back ? bases[basis][i][row] : bases[basis][row][i];
        if (weight != 0)
            sum += weight * terms[i * step];
    }
    return sum;
}

SPECIALIZED void change_squares(const struct basis_change *given, const int basis, const bool back,
                                const int side) {
    const struct basis_change job = *given;
    const int in = back ? 4 : side, out = back ? side : 4;
    for (int64_t square = 0; square < job.count; square++) {
        const real *from = (const real *)job.from + (!back ? job.starts[square] : square * job.pitch);
        real *to = (real *)job.to + (back ? job.starts[square] : square * job.pitch);
        for (int64_t channel = 0; channel < job.width; channel += LANES) {
            vector source[4], half[16];
            UNROLLED for (int i = 0; i < in; i++) {
                UNROLLED for (int j = 0; j < in; j++) {
                    source[j] =
                        *(const vector *)(from + i * job.from_step[0] + j * job.from_step[1] + channel);
                }
                UNROLLED for (int j = 0; j < out; j++) {
                    half[4 * i + j] = combine(basis, back, j, source, 1, in);
                }
            }
            UNROLLED for (int i = 0; i < out; i++) {
                UNROLLED for (int j = 0; j < out; j++) {
                    *(vector *)(to + i * job.to_step[0] + j * job.to_step[1] + channel) =
                        combine(basis, back, i, half + j, 4, in);
                }
            }
        }
    }
}

static void change_basis(const struct basis_change *job) {
    if (job->basis == BASIS_INPUT)
        change_squares(job, BASIS_INPUT, false, 4);
    else if (job->basis == BASIS_FILTER && job->back)
        change_squares(job, BASIS_FILTER, true, 3);
    else if (job->basis == BASIS_FILTER)
        change_squares(job, BASIS_FILTER, false, 3);
    else if (job->back)
        change_squares(job, BASIS_OUTPUT, true, 2);
    else
        change_squares(job, BASIS_OUTPUT, false, 2);
}

#endif
