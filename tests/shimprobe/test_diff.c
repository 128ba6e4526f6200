#include "support/machine.h"

static const char *difference(const char *arguments) {
    struct outcome outcome = shell("shimprobe diff %s", arguments);
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, 1);
    return outcome.out;
}

static void save_reports_around_an_update(void) {
    put_all("cuda");
    shell("shimprobe --json > before.json");
    output_of("sed -i s/libc.so.6/libq.so.1/ cuda/libcuda.so.1");
    shell("shimprobe --json > after.json");
}

static void reports_show_which_file_changed_and_what_it_needs(void **state) {
    (void)state;
    save_reports_around_an_update();
    const char *text = difference("before.json after.json");
    assert_contains(text, "backend: gpu -> cpu\n  GPU count: 1 -> 0");
    assert_contains(text, format("%s changed\n", absolute("cuda/libcuda.so.1")));
    assert_contains(text, "  now needs libq.so.1\n  no longer needs libc.so.6\n");
    assert_contains(text, "diagnostic missing-dependency added");
    assert_string_equal(output_of("shimprobe diff after.json after.json"), "Nothing changed.\n");
}

static void reports_open_however_they_were_saved(void **state) {
    (void)state;
    static const char *const ways[] = {
        "sed 's/$/\\r/'",
        "sed '1s/^/\\xef\\xbb\\xbf/'",
        "sed 's/$/\\r/' | iconv -f UTF-8 -t UTF-16",
        "iconv -f UTF-8 -t UTF-16BE",
        "iconv -f UTF-8 -t UTF-16LE",
        "iconv -f UTF-8 -t UTF-32",
        "python3 -m json.tool --sort-keys",
        "sed 's/\"schema\": 1/\"schema\": 2, \"new\": [1]/'",
    };
    put_all("\u00e9\u4e2d\U0001f600");
    set("SHIM_CUDA_PATH", "\u00e9\u4e2d\U0001f600");
    assert_contains(output_of("shimprobe --json | tee before.json"), "\u00e9\u4e2d\U0001f600/libcuda");
    for (size_t i = 0; i < COUNT(ways); i++)
        assert_string_equal(
            output_of("cat before.json | %s > saved && shimprobe diff saved before.json", ways[i]),
            "Nothing changed.\n");
}

/* The first release wrote this one. It must open in every later release. */
static void report_of_schema_1_still_opens(void **state) {
    (void)state;
    shell("shimprobe --json > now.json");
    const char *text = difference("now.json " SOURCE_DIR "/tests/shimprobe/report-schema-1.json");
    assert_contains(text, "GPU 0: none -> Fake GPU 0");
    assert_contains(text, "/opt/cuda/lib64/libcudnn_ops.so.9 added");
    assert_contains(text, "version: none -> 9.19.0");
}

static void what_is_no_report_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"shimprobe", "shimprobe --json"},
        {"echo '[1]'", "not a report"},
        {"shimprobe --json | head -c 200", "line "},
        {"true", "neither"},
        {"head -c 100000 /dev/zero | tr '\\0' '['", "depth"},
        {"head -c 17000000 /dev/zero", "16 MiB"},
        {"cat /bin/true", "one of each"},
    };
    shell("shimprobe --json > good");
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct outcome outcome = shell("%s > bad; shimprobe diff good bad", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void files_and_directories_show_new_needs(void **state) {
    (void)state;
    put_all("old");
    output_of("cp -r old new && ln -s . new/loop && ln -s . old/loop");
    put_as("libcublas.so.10", "old/libbackend.so", "");
    put_as("libcublas.so.12", "new/libbackend.so", "");
    json_t *changes = json_at(parse_json(difference("--json old new")), "changes");
    assert_int_equal(json_array_size(changes), 1);
    assert_string_equal(text_at(changes, "0.subject"), "libbackend.so");
    assert_string_equal(text_at(changes, "0.now_needs"), "[\"libcublasLt.so.12\"]");
    assert_string_equal(text_at(changes, "0.no_longer_needs"), "[\"libcublasLt.so.10\"]");
    assert_contains(difference("--root old old/libbackend.so new/libbackend.so"),
                    "not found on this machine: libcublasLt.so.12");
    assert_contains(difference(FAKES_DIR "/libcublasLt.so.13 " FAKES_DIR "/lt-lacking-a-symbol"),
                    "no longer exports fake_lt_minor");
}

static void jar_of_a_new_version_is_matched_with_the_old(void **state) {
    (void)state;
    put_as("libcublas.so.10", "libnative.so", "");
    output_of("mkdir old new && python3 -m zipfile -c old/app-1.0.jar libnative.so");
    put_as("libcublas.so.12", "libnative.so", "");
    output_of("python3 -m zipfile -c new/app-1.1.jar libnative.so");
    const char *text = difference("old new");
    assert_contains(text, "app-1.1.jar!libnative.so replaces app-1.0.jar!libnative.so");
    assert_contains(text, "now needs libcublasLt.so.12");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(reports_show_which_file_changed_and_what_it_needs),
        MACHINE_TEST(reports_open_however_they_were_saved),
        MACHINE_TEST(report_of_schema_1_still_opens),
        MACHINE_TEST(what_is_no_report_is_refused),
        MACHINE_TEST(files_and_directories_show_new_needs),
        MACHINE_TEST(jar_of_a_new_version_is_matched_with_the_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
