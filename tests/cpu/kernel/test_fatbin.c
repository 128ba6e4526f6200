#include "binary/fatbin.h"
#include "cpu/kernel/fatbin_builder.h"
#include "support/unit.h"

#include <stdlib.h>

static bool section_has_ptx(struct fatbin_range section) {
    struct fatbin_range entries;
    while (fatbin_next_container(&section, &entries) == FATBIN_FOUND)
        if (fatbin_entries_have_ptx(entries))
            return true;
    return false;
}

static bool wrapper_has_ptx(const void *wrapper) {
    struct fatbin_range entries;
    enum fatbin_step step;
    for (size_t position = 0; (step = fatbin_wrapper_next(wrapper, &position, &entries)) != FATBIN_END;)
        if (step == FATBIN_FOUND && fatbin_entries_have_ptx(entries))
            return true;
    return false;
}

static struct container cubin_only, with_ptx;

static int build_containers(void **state) {
    (void)state;
    add_entry(&cubin_only, FATBIN_CUBIN, 75, 0, "ELF", 3, 0);
    with_ptx = cubin_only;
    add_entry(&with_ptx, FATBIN_PTX, 80, PACKED_ZSTD, "packed text", 11, 1234);
    return 0;
}

static void walks_padded_containers_and_their_entries(void **state) {
    (void)state;
    unsigned char bytes[512] = {0};
    memcpy(bytes, cubin_only.bytes, cubin_only.size);
    memcpy(bytes + 256, with_ptx.bytes, with_ptx.size);
    struct fatbin_range section = {bytes, sizeof bytes}, entries;
    struct fatbin_entry entry;
    assert_true(section_has_ptx(section));
    assert_int_equal(fatbin_next_container(&section, &entries), FATBIN_FOUND);
    assert_false(fatbin_entries_have_ptx(entries));
    assert_int_equal(fatbin_next_container(&section, &entries), FATBIN_FOUND);
    assert_int_equal(fatbin_next_entry(&entries, &entry), FATBIN_FOUND);
    assert_int_equal(entry.compression, FATBIN_PLAIN);
    assert_int_equal(fatbin_next_entry(&entries, &entry), FATBIN_FOUND);
    assert_int_equal(entry.kind, FATBIN_PTX);
    assert_int_equal(entry.architecture, 80);
    assert_int_equal(entry.major * 10 + entry.minor, 85);
    assert_int_equal(entry.compression, FATBIN_ZSTD);
    assert_int_equal(entry.unpacked_size, 1234);
    assert_int_equal(entry.payload.size, 11);
    assert_memory_equal(entry.payload.data, "packed text", 11);
    assert_int_equal(fatbin_next_entry(&entries, &entry), FATBIN_END);
    assert_int_equal(fatbin_next_container(&section, &entries), FATBIN_END);
}

static void every_truncation_is_damage(void **state) {
    (void)state;
    for (size_t size = 1; size < with_ptx.size; size++) {
        unsigned char *copy = malloc(size);
        assert_non_null(copy);
        memcpy(copy, with_ptx.bytes, size);
        struct fatbin_range section = {copy, size}, entries;
        assert_int_equal(fatbin_next_container(&section, &entries), FATBIN_DAMAGED);
        free(copy);
    }
}

static void an_entry_cannot_reach_past_its_container(void **state) {
    (void)state;
    const struct {
        size_t offset, bytes;
        uint64_t value;
    } damage[] = {{4, 4, 0}, {4, 4, UINT32_MAX}, {8, 8, 17}, {8, 8, UINT64_MAX - 63}, {16, 4, 17}};
    for (size_t i = 0; i < COUNT(damage); i++) {
        struct container bad = with_ptx;
        put(bad.bytes + cubin_only.size + damage[i].offset, damage[i].value, damage[i].bytes);
        assert_false(section_has_ptx((struct fatbin_range){bad.bytes, bad.size}));
    }
}

static void only_a_linked_wrapper_has_further_containers(void **state) {
    (void)state;
    const void *linked[] = {"not a container!", with_ptx.bytes, NULL};
    struct wrapper wrapper = {0x466243B1, 1, cubin_only.bytes, linked};
    assert_false(wrapper_has_ptx(&wrapper));
    wrapper.version = 2;
    assert_true(wrapper_has_ptx(&wrapper));
    wrapper.version = 3;
    assert_false(wrapper_has_ptx(&wrapper));
    assert_false(wrapper_has_ptx(NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_padded_containers_and_their_entries),
        cmocka_unit_test(every_truncation_is_damage),
        cmocka_unit_test(an_entry_cannot_reach_past_its_container),
        cmocka_unit_test(only_a_linked_wrapper_has_further_containers),
    };
    return cmocka_run_group_tests(tests, build_containers, NULL);
}
