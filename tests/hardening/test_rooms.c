/* Dependencies between the rooms of shim/ point one way: up the table in docs/architecture.md. */
#include "support/machine.h"

#include <ftw.h>
#include <string.h>

static const char *manual;
static int includes_seen, faults;

/* Where the room of a path such as "os/files.h" stands in the table, or NULL. */
static const char *row_of(const char *path) {
    return strstr(manual, format("\n| `shim/%.*s/` |", (int)strcspn(path, "/"), path));
}

static bool may_include(const char *file, const char *header) {
    if (!strchr(header, '/') || strcmp(header, "cpu/host.h") == 0)
        return true;
    return row_of(header) && row_of(header) <= row_of(file);
}

static int check_file(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status;
    static const char directive[] = "#include \"";
    const char *file = path + strlen(SOURCE_DIR "/shim/");
    if (kind != FTW_F || where->level < 2)
        return 0;
    if (!row_of(file) && ++faults)
        print_error("The table lacks the room of %s.\n", file);
    for (const char *text = read_file(path, NULL); (text = strstr(text, directive)); includes_seen++) {
        text += strlen(directive);
        const char *header = format("%.*s", (int)strcspn(text, "\""), text);
        if (!may_include(file, header) && ++faults)
            print_error("%s includes %s, from a room below its own.\n", file, header);
    }
    return 0;
}

static void each_room_uses_only_those_above_it(void **state) {
    (void)state;
    manual = read_file(SOURCE_DIR "/docs/architecture.md", NULL);
    assert_false(may_include("base/text.c", "os/files.h"));
    assert_false(may_include("bind/resolve.c", "cpu/module.h"));
    assert_false(may_include("os/files.c", "../bind/log.h"));
    assert_int_equal(nftw(SOURCE_DIR "/shim", check_file, 16, FTW_PHYS), 0);
    assert_true(includes_seen > 100);
    assert_int_equal(faults, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {MACHINE_TEST(each_room_uses_only_those_above_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
