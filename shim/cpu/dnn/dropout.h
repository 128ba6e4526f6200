/* Dropout masks, for the dropout calls and for recurrent networks. */
#ifndef CUDASHIM_CPU_DNN_DROPOUT_H
#define CUDASHIM_CPU_DNN_DROPOUT_H

#include "cpu/dnn/call.h"

/* The states in device memory are a key and a counter, so that a replayed graph draws fresh masks. */
#define DROPOUT_STATE_BYTES 16

/* One bit an element, in whole 32-bit words. */
static inline int64_t dropout_mask_bytes(int64_t elements) {
    return divide_up(elements, 32) * 4;
}

/* The mask depends on the states alone, not on the number of threads. */
void dropout_draw(void *states, float probability, uint8_t *mask, int64_t elements);
void dropout_apply(const struct view *to, const struct view *from, float probability, const uint8_t *mask);

#endif
