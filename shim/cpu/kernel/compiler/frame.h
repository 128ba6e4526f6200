/* What compiled code and the C code around it share. */
#ifndef CUDASHIM_CPU_KERNEL_COMPILER_FRAME_H
#define CUDASHIM_CPU_KERNEL_COMPILER_FRAME_H

#include "cpu/kernel/grid/grid.h"

/* Lanes that are checked, or are too irregular for vectors, go to a service. Its other operands and its
 * results are in the frame's rows. */
enum service {
    SERVICE_VERIFY,   /* a group of accesses, whose bounds it then sets */
    SERVICE_TRANSFER, /* a load or store, checked, with a row for each element */
    SERVICE_UPDATE,   /* a verified atomic */
    SERVICE_COPY,
    SERVICE_COMPUTE,
    SERVICE_MEET,
    SERVICE_CLOCK,
    SERVICE_BUILTIN,
    SERVICE_TRAP,
    SERVICE_COUNT,
};

enum { CACHE_LINE = 64, PREFETCH_DISTANCE = 512 };

enum { ROW_OF_ADDRESSES, ROW_OF_RESULTS = ROW_OF_ADDRESSES, ROW_OF_OPERANDS, ROW_COUNT = 1 + MAX_OUTPUTS };

/* A constant in the compiled code, which may end before the fields that its service does not read. */
struct site {
    int64_t origin; /* the instruction */
    int64_t stride;
    int64_t bounds, extent; /* their number, and how many bytes one check covers */
    int64_t offset_count, offsets[];
};

/* A check passes if the lowest address is `start` plus less than `room` times the access's size. */
struct bounds {
    uint64_t start, room;
    struct window window;
};

struct frame;

/* A lane's address is in the row, or without one is base + lane * stride. Not 0 after a fault. */
typedef int service_function(struct frame *frame, const struct site *site, uint32_t lanes,
                             uint32_t first_thread, uint64_t base, const void *row);

/* After it come the bounds, and then the gangs' registers. */
struct frame {
    _Alignas(64) union row {
        uint8_t bytes[8 * WARP_SIZE];
        uint32_t narrow[WARP_SIZE];
        uint64_t wide[WARP_SIZE];
    } rows[ROW_COUNT];
    uint64_t specials[SPECIAL_COUNT];
    service_function *services[SERVICE_COUNT];
    const struct value_info *values;
    const struct instruction *instructions;
    struct block *block;
    uint32_t waiting, votes; /* of a block that rests; `waiting` is 0 once it has ended */
    bool flushes;
    _Alignas(64) struct bounds bounds[];
};

enum need { NEED_STATE_BYTES, NEED_BOUNDS, NEED_FLUSHING, NEED_RESTS, NEED_COUNT };

/* Runs the frame's blocks or, without a frame, states its needs. */
typedef void compiled_function(struct frame *frame, uint64_t needs[NEED_COUNT]);

extern service_function *const compiled_services[SERVICE_COUNT];

#endif
