#include "cpu/kernel/unpack.h"

#include "cpu/kernel/ptx/module.h"
#include "cpu/runtime/runtime.h"

#include <lz4.h>
#include <string.h>
#include <zstd.h>

bool choose_ptx(struct fatbin_range entries, struct fatbin_entry *chosen) {
    const unsigned device = runtime_device()->major * 10 + runtime_device()->minor;
    bool found = false;
    struct fatbin_entry entry;
    for (enum fatbin_step step; (step = fatbin_next_entry(&entries, &entry)) != FATBIN_END;) {
        if (step == FATBIN_DAMAGED)
            give_up(PROBLEM_INVALID, "the fat binary is damaged");
        if (entry.kind != FATBIN_PTX)
            continue;
        if (!found || (chosen->architecture > device
                           ? entry.architecture < chosen->architecture
                           : entry.architecture > chosen->architecture && entry.architecture <= device))
            *chosen = entry;
        found = true;
    }
    return found;
}

struct fatbin_range unpack(struct pool *pool, const struct fatbin_entry *entry) {
    struct fatbin_range packed = entry->payload;
    if (entry->compression == FATBIN_UNKNOWN_COMPRESSION)
        give_up(PROBLEM_UNSUPPORTED, "the fat binary is compressed in an unknown way");
    if (entry->unpacked_size > MAX_PTX_BYTES || packed.size > MAX_PTX_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "its module is larger than %d MiB", MAX_PTX_BYTES >> 20);
    size_t room = entry->unpacked_size, size = room;
    char *bytes = pool_array(pool, room + 1, 1);
    if (entry->compression == FATBIN_PLAIN)
        memcpy(bytes, packed.data, room);
    else if (entry->compression == FATBIN_LZ4)
        size = LZ4_decompress_safe((const char *)packed.data, bytes, (int)packed.size, (int)room);
    else
        size = ZSTD_decompress(bytes, room, packed.data, packed.size);
    if (size != room)
        give_up(PROBLEM_INVALID, "the fat binary's compressed data is damaged");
    return (struct fatbin_range){(unsigned char *)bytes, size};
}

void give_up_without_ptx(struct fatbin_range entries) {
    struct fatbin_entry entry = {.architecture = 75};
    bool any = fatbin_next_entry(&entries, &entry) == FATBIN_FOUND;
    give_up(PROBLEM_NO_PTX,
            "it has no PTX%s%.0u; add -gencode arch=compute_%u,code=compute_%u to nvcc's flags",
            any ? ", only code for sm_" : "", any ? entry.architecture : 0, entry.architecture,
            entry.architecture);
}
