/* Programs started against installs that are damaged at random. HARDENING_STARTS says how many, and
 * HARDENING_SEED where to begin: each start's damage follows from its own number. */
#include "binary/image.h"
#include "support/machine.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef CUDASHIM_SANITIZED
enum { DEFAULT_STARTS = 20 };
#else
enum { DEFAULT_STARTS = 200 };
#endif
enum { STARTS_PER_MACHINE = 100, LARGEST_FAKE = 256 << 10, MOST_DAMAGED_FILES = 3 };

static unsigned short seed[3];
static long on_gpu, on_both, on_cpu, refused, lost;

static size_t below(size_t limit) {
    return (size_t)nrand48(seed) % limit;
}

#define ANY(array) (array)[below(COUNT(array))]

static const char *damage_bytes(const char *path, const char *intact) {
    static char bytes[LARGEST_FAKE];
    size_t size = 0;
    const char *original = read_file(intact, &size);
    assert_in_range(size, 1, sizeof bytes);
    memcpy(bytes, original, size);
    size_t at = below(size), length = 1 + below(size - at);
    const char *how = NULL;
    switch (below(5)) {
    case 0:
        size = at;
        how = format("cut at %zu", at);
        break;
    case 1: /* as a download that had reserved its space */
        memset(bytes + at, 0, size - at);
        how = format("zeros from %zu", at);
        break;
    case 2:
        at = at / 512 * 512;
        memset(bytes + at, 0, length < 512 ? length : 512);
        how = format("zeros in the sector at %zu", at);
        break;
    case 3:
        for (size_t i = at; i < at + length; i++)
            bytes[i] = (char)below(256);
        how = format("%zu bytes of noise at %zu", length, at);
        break;
    default:
        at = below(2) ? at : below(2048); /* The headers and tables come first. */
        bytes[at] = (char)(bytes[at] ^ 1 << below(8));
        how = format("a bit flipped at %zu", at);
    }
    write_bytes(path, bytes, size);
    return how;
}

static const char *damage(const char *name) {
    static const char *const impostors[] = {"libcudart.so.12",     "libcudart.so.10.0", "libcublas.so.12",
                                            "libcublasLt.so.12",   "libcudnn.so.8",     "libcudnn.so.7",
                                            "lt-lacking-a-symbol", "libcuda.so.1",      "libnvrtc.so"};
    static const char *const behaviours[] = {
        "abort_in_load=1",
        "exit_in_load=1",
        "version=11080",
        "stub=1",
        "abort_in_cuInit=1 abort_in_cudaGetDeviceCount=1 abort_in_cublasCreate=1 abort_in_cudnnCreate=1",
        "init=999 count_status=999 create=1"};
    const char *path = format("cuda/%s", name), *choice = NULL;
    remove(path);
    switch (below(16)) {
    case 0: return "removed";
    case 1: return mkdir(path, 0755) == 0 ? "a directory" : NULL;
    case 2: return mkfifo(path, 0644) == 0 ? "a pipe" : NULL;
    case 3: return symlink(below(2) ? name : "nowhere", path) == 0 ? "a broken link" : NULL;
    case 4: write_file(path, "<html>404 Not Found</html>\n"); return "text";
    case 5: put_as(choice = ANY(impostors), path, ""); return choice;
    case 6:
    case 7: put_as(name, path, choice = ANY(behaviours)); return choice;
    default: return damage_bytes(path, format(FAKES_DIR "/%s", name));
    }
}

static const char *damage_cache(void) {
    glob_t entries;
    const char *path = glob(".cache/cudashim/*/*", 0, NULL, &entries) == 0
                           ? format("%s", entries.gl_pathv[below(entries.gl_pathc)])
                           : NULL;
    globfree(&entries);
    return path && *read_file(path, NULL) ? format("; in the cache, %s", damage_bytes(path, path)) : "";
}

static bool is_served(struct outcome host) {
    static const char answers[] = "count 0 1\ncublas 0\ncudnn 0\nbackend ";
    /* A library that has lost a name is taken for an older one, and only that call fails. */
    if (host.status == 0 && strstr(host.err, "[function-missing]") && strstr(host.out, "\nbackend "))
        return ++refused;
    if (host.status != 0 || strncmp(host.out, answers, strlen(answers)) != 0)
        return false;
    const char *backend = host.out + strlen(answers);
    if (strcmp(backend, "gpu\n") == 0)
        return ++on_gpu;
    if (!strstr(host.err, "on the CPU: ") || !strstr(host.err, "\n  Fix: "))
        return false;
    return strcmp(backend, "mixed\n") == 0 ? ++on_both : strcmp(backend, "cpu\n") == 0 && ++on_cpu;
}

static void start_once(long number) {
    static const char *const files[] = {"libcuda.so.1",
                                        "libcuda.so.1",
                                        "libcudart.so.13",
                                        "libcudart.so.13",
                                        "libcublas.so.13",
                                        "libcublasLt.so.13",
                                        "libcudnn.so.9",
                                        "libcudnn_graph.so.9",
                                        "libcudnn_cnn.so.9",
                                        "libcudnn_ops.so.9",
                                        "libcudnn_engines_precompiled.so.9"};
    uint64_t mixed = (uint64_t)number * 0x9e3779b97f4a7c15 >> 16;
    memcpy(seed, &mixed, sizeof seed);
    const char *damaged[MOST_DAMAGED_FILES], *story = "";
    size_t count = below(2) ? 1 : 1 + below(MOST_DAMAGED_FILES);
    for (size_t i = 0; i < count; i++) {
        damaged[i] = ANY(files);
        const char *how = damage(damaged[i]);
        assert_non_null(how);
        story = format("%s; %s: %s", story, damaged[i], how);
    }
    story = format("%s%s", story, below(4) ? "" : damage_cache());
    struct outcome host = shell("exec timeout -s KILL 120 client count cublas cudnn backend");
    if (!is_served(host) && ++lost)
        print_error("start %ld%s\nended with %d:\n%.300s%.500s\n", number, story, host.status, host.out,
                    host.err);
    for (size_t i = 0; i < count; i++) {
        remove(format("cuda/%s", damaged[i]));
        put("cuda", damaged[i], "");
    }
}

static long number_in(const char *variable, long otherwise) {
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 10) : otherwise;
}

static void no_start_is_lost(void **state) {
    long first_start = number_in("HARDENING_SEED", 1);
    long last_start = first_start + number_in("HARDENING_STARTS", DEFAULT_STARTS) - 1;
    for (long number = first_start; number <= last_start; number++) {
        if ((number - first_start) % STARTS_PER_MACHINE == 0) {
            assert_int_equal(machine_end(state) || machine_begin(state), 0);
            put_all("cuda");
            set("SHIM_TRIAL_SECONDS", "2");
        }
        start_once(number);
    }
    print_message("%ld on the GPU, %ld mixed, %ld on the CPU, %ld with a call refused, %ld lost\n", on_gpu,
                  on_both, on_cpu, refused, lost);
    assert_int_equal(lost, 0);
    assert_true(last_start - first_start < DEFAULT_STARTS - 1 || (on_both && on_cpu));
}

static void library_that_dies_at_exit_takes_only_the_helper(void **state) {
    (void)state;
    put_all("cuda");
    put_as("sturdy-cudart-13", "cuda/libcudart.so.13", "abort_in_unload=1");
    assert_falls_back("cpu", "trial-crashed", "(Aborted) during its clean-up at exit");
}

static void runtime_that_silently_counts_no_device_is_refused(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudart.so.13", "devices=0");
    assert_falls_back("cpu", "start-failed", "cudaGetDeviceCount gave 100");
}

static void give_a_symbol_an_unknown_version(const char *path) {
    struct arena arena = {0};
    struct image image;
    size_t size = 0;
    uint64_t offset = 0, length = 0;
    unsigned char *bytes = (unsigned char *)read_file(path, &size);
    assert_int_equal(image_read(&arena, (struct input){.memory = bytes, .size = size}, &image), IMAGE_OK);
    assert_true(image_find_section(&arena, &image, ".gnu.version", &offset, &length));
    bytes[offset + length - 1] = 2;
    write_bytes(path, bytes, size);
    arena_free(&arena);
}

/* The loader would index its table with it, and whether that crashes depends on the process. */
static void unknown_version_of_a_symbol_is_not_left_to_chance(void **state) {
    (void)state;
    put_all("cuda");
    give_a_symbol_an_unknown_version("cuda/libcudnn_adv.so.9");
    assert_falls_back("mixed", "unloadable", "libcudnn_adv.so.9 has a damaged symbol table");
    give_a_symbol_an_unknown_version("cuda/libcuda.so.1");
    assert_falls_back("cpu", "damaged-file", "libcuda.so.1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(no_start_is_lost),
        MACHINE_TEST(unknown_version_of_a_symbol_is_not_left_to_chance),
        MACHINE_TEST(runtime_that_silently_counts_no_device_is_refused),
        MACHINE_TEST(library_that_dies_at_exit_takes_only_the_helper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
