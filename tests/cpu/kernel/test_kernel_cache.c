/* The cache holds code, so all that is not exactly what this user's helper wrote must be a miss. */
#include "cpu/kernel/jit/cache.h"
#include "os/processor.h"
#include "support/machine.h"

#include <string.h>
#include <unistd.h>

static const char question[] = "; a question\n", answer[] = "0123456789abcdef";

static bool hits(void) {
    struct arena arena = {0};
    const char *found = kernel_cache_get(&arena, "cache", question);
    bool hit = found;
    if (found)
        assert_string_equal(found, answer);
    arena_free(&arena);
    return hit;
}

/* Gives the entry's path. */
static const char *store(void) {
    struct arena arena = {0};
    kernel_cache_put(&arena, "cache", question, answer);
    arena_free(&arena);
    assert_true(hits());
    return format("cache/kernels/%016llx", (unsigned long long)hash_string(question));
}

static void any_damage_is_a_miss(void **state) {
    (void)state;
    size_t size = 0;
    const char *path = store();
    char *entry = (char *)read_file(path, &size);
    for (size_t at = 0; at < size; at++) {
        write_bytes(path, entry, at);
        output_of("chmod 600 %s", path);
        assert_false(hits());
        entry[at] ^= 1;
        write_bytes(path, entry, size);
        assert_false(hits());
        entry[at] ^= 1;
    }
    write_bytes(path, entry, size + 1);
    assert_false(hits());
    write_bytes(path, entry, size);
    assert_true(hits());
    output_of("rm %s && mkfifo %s", path, path);
    assert_false(hits());
    store();
}

static void what_others_may_have_written_is_a_miss(void **state) {
    (void)state;
    output_of("chmod g+w %s", store());
    assert_false(hits());
    output_of("chmod o+w %s", store());
    assert_false(hits());
}

static void another_users_entry_is_a_miss(void **state) {
    (void)state;
    if (chown(store(), getuid() + 1, -1) != 0)
        skip();
    assert_false(hits());
}

static void the_oldest_entries_make_room(void **state) {
    (void)state;
    output_of("mkdir -p cache/kernels && cd cache/kernels && touch notes && day=1 &&"
              " for name in 000000000000000a.left 000000000000000b 000000000000000c; do day=$((day + 1));"
              " truncate -s %d $name && touch -d 2020-01-0$day $name; done",
              MOST_CACHED_BYTES / 2 - 1000);
    const char *path = store();
    assert_string_equal(output_of("rm %s && ls cache/kernels", path),
                        "000000000000000b\n000000000000000c\nnotes\n");
    output_of("cd cache/kernels && rm * && seq -f %%016.0f %d | xargs touch", MOST_CACHED_KERNELS + 10);
    store();
    assert_string_equal(output_of("ls cache/kernels | wc -l"), format("%d\n", MOST_CACHED_KERNELS));
}

static const char *launch_after(const char *command) {
    set("SHIM_BACKEND", "cpu");
    set("SHIM_LOG", "info");
    set("SHIM_KERNELS", "compile");
    set("SHIM_CACHE_DIR", "cache");
    const char *said = output_of("%s " KERNEL_HOST " short untouched | cat", command);
    assert_contains(said, "done\n");
    return said;
}

static void programs_share_code_only_where_it_fits(void **state) {
    (void)state;
    assert_contains(launch_after(""), "(just now)");
    assert_contains(launch_after(""), "(from the cache)");
    assert_contains(launch_after("SHIM_KERNELS=compile,unchecked"), "(just now)");
    if (os_vector_level() >= VECTORS_AVX2)
        assert_contains(launch_after("GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2"), "(just now)");
    assert_contains(launch_after("SHIM_LLVM=" FAKE_LLVM), "stays on the interpreter");
    assert_contains(launch_after("sed -i '$s/00/01/g' cache/kernels/*;"), "(just now)");
    assert_contains(launch_after(""), "(from the cache)");
}

static void programs_need_no_cache(void **state) {
    (void)state;
    write_file("cache", "not a directory");
    assert_contains(launch_after(""), "(just now)");
    assert_contains(launch_after("prlimit --fsize=512"), "stays on the interpreter");
}

static void racing_programs_leave_one_whole_entry(void **state) {
    (void)state;
    launch_after("for i in 1 2 3; do " KERNEL_HOST " short & done;");
    assert_string_equal(output_of("ls cache/kernels | wc -l"), "1\n");
    assert_contains(launch_after(""), "(from the cache)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(any_damage_is_a_miss),
        MACHINE_TEST(what_others_may_have_written_is_a_miss),
        MACHINE_TEST(another_users_entry_is_a_miss),
        MACHINE_TEST(the_oldest_entries_make_room),
        MACHINE_TEST(programs_share_code_only_where_it_fits),
        MACHINE_TEST(programs_need_no_cache),
        MACHINE_TEST(racing_programs_leave_one_whole_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
