/* Reads NVIDIA's fat binaries: containers that hold one module's device code in several forms.
 * It checks every bound, and allocates and decompresses nothing. */
#ifndef CUDASHIM_BINARY_FATBIN_H
#define CUDASHIM_BINARY_FATBIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes yet to be read. The functions below move it forward. */
struct fatbin_range {
    const unsigned char *data;
    size_t size;
};

enum fatbin_step { FATBIN_END, FATBIN_FOUND, FATBIN_DAMAGED };

enum fatbin_kind { FATBIN_PTX = 1, FATBIN_CUBIN = 2, FATBIN_LTO_IR = 8 };

enum fatbin_compression { FATBIN_PLAIN, FATBIN_LZ4, FATBIN_ZSTD, FATBIN_UNKNOWN_COMPRESSION };

/* Which GPUs code is for: as sm_90a, sm_100f or sm_90. The narrowest comes first. */
enum fatbin_reach { FATBIN_ONE_ARCHITECTURE = 1, FATBIN_ONE_FAMILY, FATBIN_UNRESTRICTED };

struct fatbin_entry {
    unsigned kind;         /* an enum fatbin_kind, or a newer value */
    unsigned architecture; /* 75 for compute_75 and sm_75 */
    unsigned major, minor; /* of PTX: the version of its ISA */
    enum fatbin_reach reach;
    enum fatbin_compression compression;
    struct fatbin_range payload; /* plain text may end in padding NULs */
    uint64_t unpacked_size;      /* as the entry claims; the payload's size if it is plain */
};

/* Takes the next container from a section and gives its entries. A program keeps its containers in
 * `.nv_fatbin`; with -rdc=true those that hold the PTX are in `__nv_relfatbin`. */
enum fatbin_step fatbin_next_container(struct fatbin_range *section, struct fatbin_range *entries);

enum fatbin_step fatbin_next_entry(struct fatbin_range *entries, struct fatbin_entry *entry);

/* Whether PTX comes before any damage in a container's entries. */
bool fatbin_entries_have_ptx(struct fatbin_range entries);

/* The rest reads live memory, which has no bound but the one that its own header states. */

/* Gives the entries of the container at this address. False: it is none. Reads 4 bytes if so. */
bool fatbin_open_container(const void *container, struct fatbin_range *entries);

/* Whether this is what __cudaRegisterFatBinary receives, in a known version. Reads 4 bytes if not. */
bool fatbin_is_wrapper(const void *wrapper);

/* Gives a wrapper's containers one by one: its own, then with -rdc=true one for each object that was linked.
 * Start with *position = 0. A damaged container can be stepped over; a damaged wrapper then ends. */
enum fatbin_step fatbin_wrapper_next(const void *wrapper, size_t *position, struct fatbin_range *entries);

#endif
