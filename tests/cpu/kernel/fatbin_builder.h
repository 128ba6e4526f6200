/* Writes fat binaries for the tests, as nvcc lays them out. */
#ifndef CUDASHIM_TESTS_FATBIN_BUILDER_H
#define CUDASHIM_TESTS_FATBIN_BUILDER_H

#include <stdint.h>
#include <string.h>

enum { PACKED_LZ4 = 0x2000, PACKED_ZSTD = 0x8000 };

struct container {
    _Alignas(8) unsigned char bytes[4096];
    size_t size;
};

struct wrapper {
    uint32_t magic, version;
    const void *container;
    const void *const *linked;
};

static inline void put(unsigned char *at, uint64_t value, size_t bytes) {
    memcpy(at, &value, bytes);
}

static inline void add_entry(struct container *to, unsigned kind, unsigned architecture, uint64_t flags,
                             const void *payload, size_t size, size_t unpacked_size) {
    size_t start = to->size ? to->size : 16, padded = (size + 7) / 8 * 8;
    unsigned char *entry = to->bytes + start;
    put(entry, kind, 2);
    put(entry + 4, 64, 4);
    put(entry + 8, padded, 8);
    put(entry + 16, flags ? size : 0, 4);
    put(entry + 24, 5 | 8 << 16, 4);
    put(entry + 28, architecture, 4);
    put(entry + 40, flags | 0x11, 8);
    put(entry + 56, unpacked_size, 8);
    memcpy(entry + 64, payload, size);
    to->size = start + 64 + padded;
    put(to->bytes, 0x00100001BA55ED50, 8);
    put(to->bytes + 8, to->size - 16, 8);
}

#endif
