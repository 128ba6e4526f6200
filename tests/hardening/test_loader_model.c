/* The shim's model of the loader's search, held to the loader itself. */
#include "support/machine.h"

static void build_library(const char *soname) {
    write_file("library.c", "int f(void) { return 0; }\n");
    write_file("main.c", "int f(void);\nint main(void) { return f(); }\n");
    output_of("cc -shared -fPIC -o library library.c -Wl,-soname,'%s' && cc -c main.c", soname);
}

/* Gives whether both found it. `places` are the directories that get a copy. */
static bool agree(const char *places, const char *run_path, const char *variable) {
    output_of("rm -rf in; mkdir in; cd in; for d in %s; do mkdir -p $d; cp ../library $d/libf.so; done; "
              "cc -o program ../main.o ../library %s",
              places, run_path ? format("-Wl,-rpath,'%s'", run_path) : "");
    const char *environment = format("cd in; export LD_LIBRARY_PATH='%s'; ", variable);
    struct outcome loader =
        shell("%s LD_TRACE_LOADED_OBJECTS=1 ./program | grep -o '[^[:space:]]*libf.so (0x' | "
              "cut -d' ' -f1 | xargs -r realpath",
              environment);
    json_t *check = parse_json(shell("%s shimprobe check --json program", environment).out);
    const char *found = text_at(check, "files.0.needs.0.path");
    assert_contains(text_at(check, "files.0.needs.0.name"), "libf.so");
    assert_string_equal(*found ? output_of("cd in; realpath '%s'", found) : "", loader.out);
    return *found;
}

static void tokens_are_replaced_wherever_they_stand(void **state) {
    (void)state;
    build_library("libf.so");
    assert_true(agree("a", "/${ORIGIN}/a", ""));
    assert_true(agree("lib lib64 lib/$(cc -print-multiarch)", "$ORIGIN/$LIB", ""));
    assert_true(agree("a", NULL, "$ORIGIN/a"));
    assert_false(agree("../inAL", "$ORIGINAL", ""));
    build_library("$ORIGIN/a/libf.so");
    assert_true(agree("a", NULL, ""));
}

static void empty_and_relative_entries_mean_the_current_directory(void **state) {
    (void)state;
    build_library("libf.so");
    assert_true(agree(". a", "$ORIGIN/a", "/nowhere:"));
    assert_true(agree("a", "a", ""));
    assert_false(agree(".", NULL, ""));
}

static void builds_for_this_processor_come_first(void **state) {
    (void)state;
    build_library("libf.so");
    assert_true(agree("a a/glibc-hwcaps/x86-64-v2 a/glibc-hwcaps/x86-64-v3 a/glibc-hwcaps/x86-64-v4",
                      "$ORIGIN/a", ""));
}

/* A colon at the end of LD_LIBRARY_PATH is a common accident. */
static void part_in_the_current_directory_is_not_borrowed(void **state) {
    (void)state;
    put_all("cuda");
    put(".", "libcudnn_heuristic.so.9", "");
    assert_contains(output_of("LD_LIBRARY_PATH=:cuda client cudnn maps"),
                    absolute("cuda/libcudnn_heuristic.so.9"));
}

static void run_path_does_not_make_the_current_directory_a_source(void **state) {
    (void)state;
#ifdef CUDASHIM_SANITIZED
    skip(); /* The program would need the sanitizers' libraries. */
#endif
    put_all("here");
    write_file(
        "main.c",
        "int cudashim_process_backend(void);\nint main(void) { return cudashim_process_backend(); }\n");
    output_of("cc main.c -L" LIB_DIR " -lcudashim -Wl,-rpath," LIB_DIR ":here && cp a.out here");
    set("SHIM_SEARCH", "program");
    assert_int_equal(shell("./a.out").status, 2);
    assert_int_equal(shell("here/a.out").status, 1);
}

/* As AppImages and the wrappers of Nix and conda do. */
static void program_started_through_the_loader_knows_where_it_lies(void **state) {
    (void)state;
    put_all("app");
    set("SHIM_SEARCH", "program");
    assert_string_equal(output_of("cp " PROGRAMS_DIR "/client app && "
                                  "$(ldd app/client | grep -o '/[^ ]*ld-linux[^ ]*') app/client leave path"),
                        format("path %s\n", absolute("app/libcudart.so.13")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(tokens_are_replaced_wherever_they_stand),
        MACHINE_TEST(empty_and_relative_entries_mean_the_current_directory),
        MACHINE_TEST(builds_for_this_processor_come_first),
        MACHINE_TEST(part_in_the_current_directory_is_not_borrowed),
        MACHINE_TEST(run_path_does_not_make_the_current_directory_a_source),
        MACHINE_TEST(program_started_through_the_loader_knows_where_it_lies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
