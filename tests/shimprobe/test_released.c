/* released/ holds what shimprobe 0.1 answered in these very cases, with the directories renamed. Never record
 * it again: later versions only add. */
#include "support/machine.h"

#include <string.h>
#include <unistd.h>

#define RELEASED SOURCE_DIR "/tests/shimprobe/released/"

/* Each key, as "libraries.cudnn.candidates.[].path", and each again with the type of what it holds. */
static void add_keys(struct arena *arena, struct set *keys, const char *path, json_t *value) {
    const char *key;
    json_t *child;
    size_t i;
    set_add(arena, keys, path);
    if (!json_is_null(value))
        set_add(arena, keys,
                format("%s of type %d", path, json_is_boolean(value) ? JSON_TRUE : (int)json_typeof(value)));
    json_object_foreach(value, key, child) {
        add_keys(arena, keys, format("%s.%s", path, key), child);
    }
    json_array_foreach(value, i, child) {
        add_keys(arena, keys, format("%s.[]", path), child);
    }
}

static void assert_keeps_keys(const char *saved, const char *arguments) {
    struct arena arena = {0};
    struct set then = {0}, now = {0};
    add_keys(&arena, &then, "", parse_json(read_file(format(RELEASED "%s.json", saved), NULL)));
    add_keys(&arena, &now, "", parse_json(shell("shimprobe --json %s", arguments).out));
    assert_true(then.count > 5);
    for (size_t i = 0; i < then.capacity; i++)
        if (then.slots[i] && !set_has(&now, then.slots[i]))
            fail_msg("shimprobe --json %s no longer has %s", arguments, then.slots[i]);
    arena_free(&arena);
}

static void no_key_has_vanished_or_changed_its_type(void **state) {
    (void)state;
    assert_keeps_keys("selftest", "selftest");
    assert_keeps_keys("run", "run --print-env");
    assert_keeps_keys("check", "check " PROGRAMS_DIR "/cuda10");
    put_all("cuda");
    write_file("cuda/libcudart.so.12", "not a library");
    assert_keeps_keys("report", "");
}

static void no_key_of_device_code_has_vanished(void **state) {
    (void)state;
    if (access(PROGRAMS_DIR "/kernels", X_OK) != 0)
        skip();
    assert_keeps_keys("check-kernels", "check " PROGRAMS_DIR "/kernels");
}

/* Against an empty report, diff lists all that it has read. */
static void saved_report_is_read_whole(void **state) {
    (void)state;
    write_file("empty.json", "{\"schema\": 1, \"libraries\": {}}");
    json_t *now = parse_json(shell("shimprobe --json diff empty.json " RELEASED "report.json").out), *change,
           *value;
    json_t *then = json_at(parse_json(read_file(RELEASED "diff.json", NULL)), "changes");
    const char *key;
    size_t i;
    assert_in_range(json_array_size(then), 20, json_array_size(json_at(now, "changes")));
    json_array_foreach(then, i, change) {
        json_object_foreach(change, key, value) {
            if (!json_equal(value, json_at(now, format("changes.%zu.%s", i, key))))
                fail_msg("%s of %s was %s", key, text_at(change, "subject"), text_at(change, key));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(no_key_has_vanished_or_changed_its_type),
        MACHINE_TEST(no_key_of_device_code_has_vanished),
        MACHINE_TEST(saved_report_is_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
