#include "cpu/process.h"

#include "cpu/runtime/allocation.h"

#include <stdlib.h>

#define STRIDE 512
#define MANY 100000

static struct allocation ranges[MANY];

static char *address_of(size_t slot, size_t offset) {
    return (char *)(0x7f0000000000 + slot * STRIDE + offset);
}

static void agrees_with_a_plain_array(void **state) {
    (void)state;
    enum { SLOTS = 200 };
    struct allocation *root = NULL;
    size_t sizes[SLOTS + 1] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        size_t slot = next_random(&seed) % SLOTS;
        if (sizes[slot]) {
            tree_remove(&root, &ranges[slot]);
            sizes[slot] = 0;
        } else {
            sizes[slot] = 1 + next_random(&seed) % STRIDE;
            ranges[slot].region = (struct region){.base = address_of(slot, 0), .size = sizes[slot]};
            tree_insert(&root, &ranges[slot]);
        }
        slot = next_random(&seed) % SLOTS;
        size_t offset = next_random(&seed) % STRIDE, length = 1 + next_random(&seed) % STRIDE;
        assert_ptr_equal(tree_find(root, address_of(slot, offset)),
                         offset < sizes[slot] ? &ranges[slot] : NULL);
        assert_int_equal(tree_find_overlap(root, address_of(slot, offset), length) != NULL,
                         offset < sizes[slot] || (offset + length > STRIDE && sizes[slot + 1]));
    }
}

static int depth_of(const struct allocation *node) {
    if (!node)
        return 0;
    int left = depth_of(node->left), right = depth_of(node->right);
    return 1 + (left > right ? left : right);
}

static void stays_shallow_when_filled_in_order(void **state) {
    (void)state;
    struct allocation *root = NULL;
    for (size_t slot = 0; slot < MANY; slot++) {
        ranges[slot].region = (struct region){.base = address_of(slot, 0), .size = 1};
        tree_insert(&root, &ranges[slot]);
    }
    assert_in_range(depth_of(root), 17, 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_array),
        cmocka_unit_test(stays_shallow_when_filled_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
